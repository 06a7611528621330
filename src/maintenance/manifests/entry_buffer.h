#pragma once

#include <mutex>

#include "avro/encoder.h"
#include "exec/exchange/spill_file.h"
#include "iceberg/manifests/manifest.h"

namespace floeline::maintenance {

/// Holds manifest entries between reading their old manifest and writing their new one. Past a fixed amount they spill
/// to disk, so a table of any size can be regrouped. Thread-safe.
class EntryBuffer {
 public:
  /// Where a list of entries is stored. A negative offset means that it is in memory.
  using Place = exec::SpillFile::Extent;

  explicit EntryBuffer(const Context& context);

  /// Appends a live entry to a list. Its spec and partition are left out, since all entries of a list share them.
  static void encode(const iceberg::ManifestEntry& entry, avro::Encoder& list);

  std::vector<Place> store(std::span<const avro::Encoder> lists);

  /// Decodes each entry of a list into `entry` and calls `visit`. The caller sets the spec and partition in `entry`.
  void read(Place place, iceberg::ManifestEntry& entry, const std::function<void()>& visit) const;

 private:
  mutable std::mutex mutex_;
  Reservation memory_;
  std::string held_;
  exec::SpillFile spill_;
};

}  // namespace floeline::maintenance
