#pragma once

#include "iceberg/metadata/updates.h"
#include "maintenance/indexes/index_plan.h"

namespace floeline::maintenance {

struct IndexResult {
  std::int64_t segments_removed = 0;
  std::int64_t segments_added = 0;
  /// The rows of data files whose keys were read.
  std::int64_t rows_indexed = 0;
  std::int64_t bytes_removed = 0;
  /// 0 in a dry run.
  std::int64_t bytes_added = 0;
};

/// Writes segments, and gives the changes to a table's properties that list them. Those hold whatever others commit
/// meanwhile, so they need no requirement and are never worked out again.
class IndexUpdate {
 public:
  /// Unless it `retires` large segments for a time, they go at once.
  IndexUpdate(const Context& context, iceberg::Table table, bool is_dry_run = false, bool retires = true)
      : context_(context), table_(std::move(table)), is_dry_run_(is_dry_run), retires_(retires) {}

  /// Unlists what the survey found to be of no more use.
  void tidy(const IndexSurvey& survey);
  /// Throws if a file cannot be read or written. What was done before that still holds.
  void write(const data::IndexKey& key, SegmentPlan plan);

  [[nodiscard]] std::vector<iceberg::Update> updates() const;
  /// Call it once updates() are committed. It throws nothing, since a file that stays is an ordinary orphan.
  void delete_unlisted();
  [[nodiscard]] const IndexResult& result() const { return result_; }
  /// Whether write() has met a damaged segment, which is now unlisted.
  [[nodiscard]] bool has_met_damage() const { return has_met_damage_; }

 private:
  void unlist(const data::ListedSegment& segment);
  void replace(data::ListedSegment segment);
  data::ListedSegment write_one(const data::IndexKey& key, std::span<const iceberg::DataFile> files,
                                std::span<const data::MergedSegment> merged);

  const Context& context_;
  iceberg::Table table_;
  bool is_dry_run_;
  bool retires_;
  IndexResult result_;
  std::mutex mutex_;
  bool has_met_damage_ = false;
  iceberg::Properties listed_;
  /// By name.
  std::map<std::string, data::ListedSegment> unlisted_;
};

}  // namespace floeline::maintenance
