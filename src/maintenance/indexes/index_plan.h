#pragma once

// Which segments to write. docs/indexes.md gives the rules and their reasons.

#include "maintenance/indexes/index_survey.h"

namespace floeline::maintenance {

/// One new segment.
struct SegmentPlan {
  std::vector<iceberg::DataFile> files;
  std::vector<SurveyedSegment> merged;

  [[nodiscard]] bool empty() const { return files.empty() && merged.empty(); }
  [[nodiscard]] std::int64_t rows() const;
};

/// All that is due. Segments written before `renew_before_ms` are written again.
SegmentPlan plan_for_maintenance(const SurveyedIndex& index, const data::IndexSettings& settings,
                                 std::int64_t renew_before_ms);

/// What a commit that adds `added_rows` can do without taking much longer. With none given, only a small step.
SegmentPlan plan_for_write(const SurveyedIndex& index, const data::IndexSettings& settings,
                           std::optional<std::int64_t> added_rows);

/// Every segment that has keys of files that are gone.
SegmentPlan plan_for_purge(const SurveyedIndex& index);

}  // namespace floeline::maintenance
