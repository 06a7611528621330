#pragma once

#include "base/hash.h"
#include "data/scan/position_deletes.h"
#include "iceberg/planning/delete_index.h"
#include "maintenance/compaction/compaction_write.h"

namespace floeline::maintenance::compacting {

/// A group's live files in a later snapshot of main, indexed for lookup.
class LaterFiles {
 public:
  /// It points into `live`'s files.
  LaterFiles(const iceberg::TableMetadata& metadata, const GroupFiles::Live& live);

  /// These give null for a file that is no longer live.
  [[nodiscard]] const iceberg::DataFile* find_data(const std::string& path) const;
  [[nodiscard]] const iceberg::DataFile* find_deletes(const std::string& identity) const;
  [[nodiscard]] iceberg::DeleteFiles position_deletes_of(const iceberg::DataFile& file) const {
    return positions_.find(file);
  }

 private:
  std::unordered_map<std::string_view, const iceberg::DataFile*> data_;
  std::unordered_map<std::string, const iceberg::DataFile*> deletes_;
  iceberg::DeleteIndex positions_;
};

/// Keeps one job's output equivalent to its inputs while other writers go on changing those.
///
/// Later equality deletes need nothing, since the output keeps the starting sequence number. Later position deletes are
/// mapped onto the output. If an input was removed, its rows are gone or live elsewhere, so they are deleted too.
class Remapper {
 public:
  /// The arguments must outlive the remapper.
  Remapper(const Plan& plan, const Job& job, const JobOutput& output);

  /// Returns the complete deletes of each output file whose deletes have changed since the last call. It reads only the
  /// deletes of the inputs that have changed.
  std::vector<NewDeletes> catch_up(const LaterFiles& files, const data::PositionDeleteReader& reader);

  /// Whether the output can no longer stand for the inputs, or is no longer worth committing.
  [[nodiscard]] bool is_given_up() const { return is_given_up_; }
  [[nodiscard]] bool has_deletes(std::size_t output_file) const { return !mapped_[output_file].empty(); }

 private:
  /// Records what has happened to one input. False if the job must be given up.
  bool follow_input(std::size_t input, const LaterFiles& files, const data::PositionDeleteReader& reader);
  std::vector<NewDeletes> map_onto_output();

  std::span<const iceberg::LiveFile> inputs_;
  const JobOutput& output_;
  bool may_mask_;
  std::vector<const iceberg::DataFile*> equality_deletes_;

  bool is_given_up_ = false;
  bool has_news_ = false;
  std::int64_t newest_sequence_number_;
  /// For each input, a fingerprint of the position-delete files last seen, or nothing once the input is removed.
  std::vector<std::optional<Fingerprint>> seen_;
  /// By input, the positions that have been deleted since the job started.
  std::map<std::size_t, iceberg::PositionSet> landed_;
  /// For each output file, the positions to which `landed_` maps.
  std::vector<iceberg::PositionSet> mapped_;
};

}  // namespace floeline::maintenance::compacting
