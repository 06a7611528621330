#pragma once

#include "base/json/json.h"
#include "pipeline/result.h"

namespace floeline::observability {

/// How a run brought one target up to date.
struct TargetRecord {
  std::string table;
  /// Empty if it was incremental.
  std::string recompute_reason;
  deltas::TreeExplanation deltas;
};

/// What the history keeps of a run.
struct RunRecord {
  std::string run_id;
  /// The value of RunResult::outcome(), or "rolled_back".
  std::string outcome;
  std::int64_t started_ms = 0;
  /// Empty for a run that is known only by its snapshot. The members that follow are then unknown too.
  std::optional<std::int64_t> duration_ms;
  std::int64_t data_bytes_read = 0;
  data::ChangeCounts counts;
  std::int64_t quarantined = 0;
  std::vector<pipeline::StageTime> stages;
  std::vector<pipeline::AuditResult> audits;
  std::optional<Error> error;
  /// Those that had work. Records from the release have none.
  std::vector<TargetRecord> targets;

  static RunRecord of(const pipeline::RunResult& result);
  [[nodiscard]] std::int64_t ended_ms() const { return started_ms + duration_ms.value_or(0); }
};

/// The first line of the error's message, without a trailing ", such as:" that introduces sample rows.
std::string headline_of(const Error& error);

Json record_json(const RunRecord& record);
Json error_json(const Error& error);
Json operators_json(std::span<const deltas::OperatorExplanation> operators);
Json stages_json(std::span<const pipeline::StageTime> stages);
Json audits_json(std::span<const pipeline::AuditResult> audits);

/// The stored form: record_json() with a version.
std::string serialize_record(const RunRecord& record);
/// Returns nothing if the record is damaged, or from a later release.
std::optional<RunRecord> parse_record(std::string_view text);

}  // namespace floeline::observability
