#include "api/results.h"

#include <nlohmann/json.hpp>

#include "base/json/json.h"
#include "cli/views/status_views.h"
#include "cli/views/views.h"

namespace floeline::api {
namespace {

TargetDifference difference_of(const std::string& table, const data::ChangeCounts& counts) {
  return {.table = table, .inserted = counts.inserted, .updated = counts.updated, .deleted = counts.deleted};
}

template <typename Thrown>
[[noreturn]] void throw_as(const Error& error, std::optional<Result> result) {
  Thrown failure(error.message());
  failure.kind = to_string(error.kind());
  failure.hint = error.hint();
  failure.result = std::move(result);
  throw Thrown(std::move(failure));
}

}  // namespace

Result public_form(const pipeline::RunResult& result) {
  Result shown{.pipeline = result.pipeline,
               .run_id = result.run_id,
               .outcome = std::string(result.outcome()),
               .data_bytes_read = result.data_bytes_read,
               .duration_ms = result.duration_ms,
               .json = cli::as_json(result)};
  for (const pipeline::TargetResult& target : result.targets) {
    shown.targets.push_back({.table = target.table,
                             .snapshot_id = target.snapshot_id,
                             .recompute_reason = target.recompute_reason,
                             .inserted = target.counts.inserted,
                             .updated = target.counts.updated,
                             .deleted = target.counts.deleted,
                             .quarantined = target.quarantined});
  }
  return shown;
}

Plan public_form(const app::PlanReport& report) {
  Plan plan{.pipeline = report.pipeline, .json = cli::as_json(report)};
  for (const pipeline::TargetExplanation& target : report.targets) {
    plan.targets.push_back({.table = target.table, .strategy = target.strategy, .reason = target.reason});
  }
  return plan;
}

Comparison public_form(const app::VerifyReport& report) {
  Comparison comparison{.pipeline = report.pipeline, .differs = report.differs(), .json = cli::as_json(report)};
  for (const pipeline::Verification& target : report.targets) {
    comparison.targets.push_back(difference_of(target.table, target.differences));
  }
  return comparison;
}

Comparison public_form(const app::DiffReport& report) {
  Comparison comparison{.pipeline = report.pipeline,
                        .differs = std::ranges::any_of(report.targets, &env::TableDiff::differs),
                        .json = cli::as_json(report)};
  for (const env::TableDiff& target : report.targets) {
    comparison.targets.push_back(difference_of(target.table, target.rows));
  }
  return comparison;
}

TestResult public_form(const app::TestReport& report) {
  return {.pipeline = report.pipeline, .test = report.name, .failure = report.failure, .json = cli::as_json(report)};
}

Status public_form(const observability::PipelineStatus& status) {
  return {.pipeline = status.name, .state = std::string(status.state()), .json = cli::as_json(status)};
}

Report report_of(std::string json) {
  const Json parsed = Json::parse(json);
  return {.table = parsed.at("table"), .outcome = parsed.at("outcome"), .json = std::move(json)};
}

void throw_failure(const Error& error, std::optional<Result> result) {
  switch (error.kind()) {
    case ErrorKind::Internal:
      throw_as<Failure>(error, std::move(result));
    case ErrorKind::Audit:
      throw_as<AuditError>(error, std::move(result));
    case ErrorKind::Transient:
    case ErrorKind::Interrupted:
      throw_as<TransientError>(error, std::move(result));
    default:
      throw_as<InputError>(error, std::move(result));
  }
}

}  // namespace floeline::api
