#pragma once

#include "base/json/json.h"
#include "pipeline/result.h"

namespace floeline::observability {

/// What is remembered of a run.
struct RunRecord {
  std::string run_id;
  /// As RunResult's, or "rolled_back".
  std::string outcome;
  std::int64_t started_ms = 0;
  /// None for a run that is known only by its snapshot. What follows is then unknown too.
  std::optional<std::int64_t> duration_ms;
  std::int64_t data_bytes_read = 0;
  data::ChangeCounts counts;
  std::int64_t quarantined = 0;
  std::vector<pipeline::StageTime> stages;
  std::vector<pipeline::AuditResult> audits;
  std::optional<Error> error;

  static RunRecord of(const pipeline::RunResult& result);
  [[nodiscard]] std::int64_t ended_ms() const { return started_ms + duration_ms.value_or(0); }
};

/// Its first line, without the words that lead to the rows below it.
std::string headline_of(const Error& error);

Json record_json(const RunRecord& record);
Json error_json(const Error& error);
Json stages_json(std::span<const pipeline::StageTime> stages);
Json audits_json(std::span<const pipeline::AuditResult> audits);

/// The stored form.
std::string serialize_record(const RunRecord& record);
/// Nothing if it is damaged, or from a later release.
std::optional<RunRecord> parse_record(std::string_view text);

}  // namespace floeline::observability
