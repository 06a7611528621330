#include "maintenance/indexes/index_plan.h"

#include <algorithm>

namespace floeline::maintenance {
namespace {

/// Has the smallest segments join the plan, as far as none is more than `growth` times all that it joins. So n rows
/// take about log n segments, and a row is written about log n times.
void merge_in_tiers(std::vector<SurveyedSegment> others, std::int64_t growth, std::int64_t most_rows,
                    SegmentPlan& plan) {
  std::ranges::stable_sort(others, {}, &SurveyedSegment::live_rows);
  std::int64_t rows = plan.rows();
  std::size_t taken = 0;
  for (std::size_t i = 0; i < others.size() && rows + others[i].live_rows <= most_rows; ++i) {
    taken = rows > 0 && others[i].live_rows <= rows * growth ? i + 1 : taken;
    rows += others[i].live_rows;
  }
  plan.merged.append_range(std::span(others).first(taken));
}

std::int64_t dead_rows_of(const SurveyedSegment& surveyed) {
  return surveyed.segment->listed().rows - surveyed.live_rows;
}

bool is_behind(const SurveyedIndex& index, const data::IndexSettings& settings) {
  return settings.is_worth_a_segment(std::ssize(index.uncovered), index.uncovered_rows());
}

}  // namespace

std::int64_t SegmentPlan::rows() const {
  std::int64_t rows = 0;
  std::ranges::for_each(files, [&](const iceberg::DataFile& file) { rows += file.record_count; });
  std::ranges::for_each(merged, [&](const SurveyedSegment& segment) { rows += segment.live_rows; });
  return rows;
}

SegmentPlan plan_for_maintenance(const SurveyedIndex& index, const data::IndexSettings& settings,
                                 std::int64_t renew_before_ms) {
  constexpr std::int64_t kGrowth = 8;
  constexpr std::int64_t kRowsPerToleratedDeadRow = 8;
  SegmentPlan plan;
  if (is_behind(index, settings)) {
    plan.files = index.uncovered;
  }
  std::vector<SurveyedSegment> others;
  for (const SurveyedSegment& segment : index.segments) {
    const bool is_due = dead_rows_of(segment) > segment.live_rows / kRowsPerToleratedDeadRow ||
                        segment.segment->listed().written_ms < renew_before_ms;
    (is_due ? plan.merged : others).push_back(segment);
  }
  merge_in_tiers(std::move(others), kGrowth, INT64_MAX, plan);
  return plan;
}

SegmentPlan plan_for_write(const SurveyedIndex& index, const data::IndexSettings& settings,
                           std::optional<std::int64_t> added_rows) {
  constexpr std::int64_t kGrowth = 4;
  // Any write may spend a fraction of a second, and a few seconds where nothing less would make progress.
  constexpr std::int64_t kRowsOfAnyWrite = std::int64_t{1} << 22;
  constexpr std::int64_t kRowsOfLargeStep = std::int64_t{1} << 26;
  constexpr std::size_t kFewSegments = 4;
  constexpr std::size_t kManySegments = 12;
  SegmentPlan plan;
  if (!is_behind(index, settings)) {
    return plan;
  }
  const std::int64_t most_rows = std::max(kRowsOfAnyWrite, added_rows.value_or(0) / 4 * 5);
  const std::int64_t most_in_a_large_step = std::max(most_rows, added_rows ? kRowsOfLargeStep : 0);
  for (std::int64_t rows = 0; const iceberg::DataFile& file : index.uncovered) {
    const bool has_made_progress = settings.is_worth_a_segment(std::ssize(plan.files), rows);
    rows += file.record_count;
    if (rows > (has_made_progress ? most_rows : most_in_a_large_step)) {
      break;
    }
    plan.files.push_back(file);
  }
  if (!plan.empty() && index.segments.size() >= kFewSegments) {
    merge_in_tiers(index.segments, kGrowth,
                   index.segments.size() < kManySegments ? most_rows : most_in_a_large_step * kGrowth, plan);
  }
  return plan;
}

SegmentPlan plan_for_purge(const SurveyedIndex& index) {
  SegmentPlan plan;
  std::ranges::copy_if(index.segments, std::back_inserter(plan.merged),
                       [](const SurveyedSegment& segment) { return dead_rows_of(segment) > 0; });
  return plan;
}

}  // namespace floeline::maintenance
