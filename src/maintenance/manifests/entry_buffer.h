#pragma once

#include <mutex>

#include "avro/encoder.h"
#include "exec/exchange/spill_file.h"
#include "iceberg/manifests/manifest.h"

namespace floeline::maintenance {

/// Holds manifest entries between the manifest they were read from and the one they go to. Past a fixed amount they
/// wait on disk, so a table of any size can be regrouped. Thread-safe.
class EntryBuffer {
 public:
  /// Where a list of entries is. A negative offset is in memory.
  using Place = exec::SpillFile::Extent;

  explicit EntryBuffer(const Context& context);

  /// Appends a live entry to a list. Its spec and partition are left out, since a list has one of each.
  static void encode(const iceberg::ManifestEntry& entry, avro::Encoder& list);

  std::vector<Place> store(std::span<const avro::Encoder> lists);

  /// Fills in `entry`, which has the list's spec and partition, and calls `visit` for each in turn.
  void read(Place place, iceberg::ManifestEntry& entry, const std::function<void()>& visit) const;

 private:
  mutable std::mutex mutex_;
  Reservation memory_;
  std::string held_;
  exec::SpillFile spill_;
};

}  // namespace floeline::maintenance
