#pragma once

#include "base/hash.h"
#include "data/scan/position_deletes.h"
#include "iceberg/planning/delete_index.h"
#include "maintenance/compaction/compaction_write.h"

namespace floeline::maintenance::compacting {

/// A group's files as a later main has them.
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

/// Keeps one job's output equal to its inputs while others go on changing those.
///
/// Later equality deletes need nothing, since the output keeps the starting sequence number. Later position deletes
/// are mapped onto it. The rows of an input that was removed are gone or live elsewhere, so they are deleted too.
class Remapper {
 public:
  /// The arguments outlive it.
  Remapper(const Plan& plan, const Job& job, const JobOutput& output);

  /// Reads only the deletes of inputs that have changed since the last call. Gives all the deletes of each output file
  /// whose deletes have changed.
  std::vector<NewDeletes> catch_up(const LaterFiles& files, const data::PositionDeleteReader& reader);

  /// Whether the output can no longer stand for the inputs, or is no longer worth committing.
  [[nodiscard]] bool is_given_up() const { return is_given_up_; }
  [[nodiscard]] bool has_deletes(std::size_t output_file) const { return !mapped_[output_file].empty(); }

 private:
  /// False if the job must be given up.
  bool follow_input(std::size_t input, const LaterFiles& files, const data::PositionDeleteReader& reader);
  std::vector<NewDeletes> map_onto_output();

  std::span<const iceberg::LiveFile> inputs_;
  const JobOutput& output_;
  bool may_mask_;
  std::vector<const iceberg::DataFile*> equality_deletes_;

  bool is_given_up_ = false;
  bool has_news_ = false;
  std::int64_t newest_sequence_number_;
  /// For each input, which position-delete files were last seen, or nothing once it is removed.
  std::vector<std::optional<Fingerprint>> seen_;
  /// By input, the rows that have gone since the start.
  std::map<std::size_t, iceberg::PositionSet> landed_;
  /// The same for each output file.
  std::vector<iceberg::PositionSet> mapped_;
};

}  // namespace floeline::maintenance::compacting
