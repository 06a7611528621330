#include "cli/views/json_parts.h"
#include "cli/views/views.h"

namespace floeline::cli {
namespace {

// Snapshot ids are strings, since many JSON readers round large numbers.
Json id_json(std::optional<iceberg::SnapshotId> id) { return id ? Json(std::to_string(*id)) : Json(); }

void set_if_any(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) {
    object[key] = text;
  }
}

Json source_json(const sources::Explanation& source) {
  Json json = {{"name", source.name},
               {"origin", source.origin},
               {"read", source.read},
               {"from_snapshot_id", id_json(source.from_snapshot)},
               {"to_snapshot_id", id_json(source.to_snapshot)},
               {"files", source.files},
               {"bytes", source.bytes},
               {"scope", source.scope}};
  if (source.records) {
    json["records"] = *source.records;
  }
  set_if_any(json, "obstacle", source.obstacle);
  set_if_any(json, "remedy", source.remedy);
  return json;
}

Json sink_json(const sinks::Report& sink) {
  Json json = {{"sink", sink.sink},          {"table", sink.table},
               {"current", sink.is_current}, {"snapshot_id", id_json(sink.snapshot_id)},
               {"upserted", sink.upserted},  {"deleted", sink.deleted},
               {"skipped", sink.skipped}};
  if (sink.error) {
    json["error"] = error_json(*sink.error);
  }
  return json;
}

}  // namespace

std::string as_json(const pipeline::RunResult& result) {
  Json json = {{"pipeline", result.pipeline},
               {"run_id", result.run_id},
               {"outcome", result.outcome()},
               {"resumed", result.is_resumed()},
               {"requests", traffic_json(result.traffic)},
               {"data_bytes_read", result.data_bytes_read},
               {"duration_ms", result.duration_ms},
               {"stages", observability::stages_json(result.stages)},
               {"audits", observability::audits_json(result.audits)},
               {"targets", Json::array()}};
  for (const pipeline::TargetResult& target : result.targets) {
    Json& entry = json["targets"].emplace_back(Json{{"table", target.table},
                                                    {"snapshot_id", id_json(target.snapshot_id)},
                                                    {"strategy", target.recompute_reason ? "recompute" : "incremental"},
                                                    {"inserted", target.counts.inserted},
                                                    {"updated", target.counts.updated},
                                                    {"deleted", target.counts.deleted},
                                                    {"quarantined", target.quarantined}});
    set_if_any(entry, "reason", target.recompute_reason.value_or(""));
    set_if_any(entry, "branch", target.branch.value_or(""));
  }
  set_if_any(json, "rolled_back_to", result.rolled_back_to.value_or(""));
  if (result.replayed) {
    json["replayed"] = *result.replayed;
  }
  for (const sinks::Report& sink : result.sinks) {
    json["sinks"].push_back(sink_json(sink));
  }
  if (const std::optional<Error> failure = result.failure()) {
    json["error"] = error_json(*failure);
  }
  return dump_json(json);
}

std::string as_json(const PlanReport& report) {
  Json json = {{"pipeline", report.pipeline}, {"targets", Json::array()}};
  for (const pipeline::TargetExplanation& target : report.targets) {
    Json& entry = json["targets"].emplace_back(Json{{"table", target.table},
                                                    {"write", target.mode ? Json(*target.mode) : Json()},
                                                    {"creates_table", target.creates_table},
                                                    {"strategy", target.strategy},
                                                    {"schema_changes", target.schema_changes},
                                                    {"layout_changes", target.layout_changes},
                                                    {"sources", Json::array()}});
    set_if_any(entry, "reason", target.reason);
    set_if_any(entry, "remedy", target.remedy);
    for (const sources::Explanation& source : target.sources) {
      entry["sources"].push_back(source_json(source));
    }
    entry["operators"] = observability::operators_json(target.operators);
    set_if_any(entry, "why_no_deltas", target.why_no_deltas);
    if (!target.operators.empty()) {
      entry["recompute_bytes"] = target.recompute_bytes;
    }
  }
  return dump_json(json);
}

std::string as_json(const VerifyReport& report) {
  Json json = {
      {"pipeline", report.pipeline}, {"outcome", report.differs() ? "different" : "equal"}, {"targets", Json::array()}};
  for (const pipeline::Verification& target : report.targets) {
    Json& entry = json["targets"].emplace_back(Json{{"table", target.table},
                                                    {"missing", target.differences.inserted},
                                                    {"different", target.differences.updated},
                                                    {"extra", target.differences.deleted}});
    set_if_any(entry, "skipped", target.skipped.value_or(""));
  }
  return dump_json(json);
}

std::string as_json(const DiffReport& report) {
  Json json = {{"pipeline", report.pipeline},
               {"env", report.env},
               {"outcome", std::ranges::any_of(report.targets, &env::TableDiff::differs) ? "different" : "equal"},
               {"targets", Json::array()}};
  for (const env::TableDiff& target : report.targets) {
    json["targets"].push_back({{"table", target.table},
                               {"env_table", target.env_table},
                               {"new", target.is_new},
                               {"added_columns", target.added_columns},
                               {"removed_columns", target.removed_columns},
                               {"retyped_columns", target.retyped_columns},
                               {"inserted", target.rows.inserted},
                               {"updated", target.rows.updated},
                               {"deleted", target.rows.deleted},
                               {"sample", target.sample}});
  }
  return dump_json(json);
}

std::string as_json(const TestReport& report) {
  Json json = {{"pipeline", report.pipeline}, {"test", report.name}, {"outcome", report.failure ? "failed" : "passed"}};
  set_if_any(json, "failure", report.failure.value_or(""));
  return dump_json(json);
}

std::string as_json(const ExportReport& report) {
  return dump_json({{"file", report.file}, {"rows", report.rows}, {"data_bytes_read", report.data_bytes_read}});
}

std::string as_json(const InitReport& report) { return dump_json(Json::object({{"files", report.files}})); }

}  // namespace floeline::cli
