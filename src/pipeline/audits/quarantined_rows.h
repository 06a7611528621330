#pragma once

// Rows that are taken from the quarantine table, which has no note of what came after them.

#include "engine/bad_rows.h"

namespace floeline::pipeline {

class RunContext;
struct TargetPlan;

/// One run's rows that failed an audit.
struct QuarantinedRun {
  std::string run_id;
  std::int64_t time_micros = 0;
  /// As JSON, each with whether it has one of the wanted reasons.
  std::vector<std::pair<std::string, bool>> rows;
};

/// The newest first. Empty unless some row has one of the `reasons`.
std::vector<QuarantinedRun> read_quarantined_runs(const RunContext& run_context, const TargetPlan& plan,
                                                  std::span<const std::string> reasons);

/// Those of the wanted rows that are certainly still the newest of their identifier, in the target's columns. Those of
/// which that cannot be told go to `given_up`.
exec::Batch rows_still_waiting(const RunContext& run_context, const TargetPlan& plan,
                               std::span<const QuarantinedRun> runs, const std::string& reason,
                               engine::BadRows& given_up);

/// For an upsert without a sequence: of the rows of records that the run could not read, those that nothing has
/// replaced or deleted since. Those of which that cannot be told are set aside again.
exec::RowSourcePtr rows_not_overtaken(const RunContext& run_context, const TargetPlan& plan, const std::string& run_id,
                                      const exec::RowSource& rows);

}  // namespace floeline::pipeline
