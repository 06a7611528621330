#include "observability/run_record.h"

#include <nlohmann/json.hpp>

#include "base/json/json_optional.h"

namespace floeline::observability {
namespace {

constexpr int kRecordVersion = 1;

Error error_in(const Json& json) {
  auto kind = ErrorKind::Internal;
  for (std::uint8_t next = 0; next <= std::to_underlying(ErrorKind::Interrupted); ++next) {
    if (json.at("kind").get<std::string>() == to_string(ErrorKind{next})) {
      kind = ErrorKind{next};
    }
  }
  return Error(kind, "{}", json.at("message").get<std::string>()).with_hint("{}", json.at("hint").get<std::string>());
}

pipeline::AuditResult audit_in(const Json& json) {
  pipeline::AuditResult audit{.table = json.at("table"),
                              .name = json.at("name"),
                              .outcome = json.at("outcome"),
                              .failing_rows = json.at("failing_rows"),
                              .columns = json.value("columns", std::vector<std::string>{})};
  for (const Json& row : json.value("sample", Json::array())) {
    auto& values = audit.sample.emplace_back();
    for (const Json& value : row) {
      values.push_back(optional_from<std::string>(value));
    }
  }
  return audit;
}

TargetRecord target_in(const Json& json) {
  TargetRecord target{.table = json.at("table"),
                      .recompute_reason = json.value("reason", ""),
                      .deltas = {.recompute_bytes = json.value("recompute_bytes", std::int64_t{0})}};
  for (const Json& op : json.at("operators")) {
    target.deltas.operators.push_back({.depth = op.at("depth"),
                                       .name = op.at("operator"),
                                       .source = op.value("source", ""),
                                       .rule = op.at("rule"),
                                       .is_repeated = op.at("repeated"),
                                       .stored_rows = optional_from<std::int64_t>(op.value("stored_rows", Json())),
                                       .most_bytes = optional_from<std::int64_t>(op.value("most_bytes", Json()))});
  }
  return target;
}

Json target_json(const TargetRecord& target) {
  Json json = {{"table", target.table},
               {"strategy", target.recompute_reason.empty() ? "incremental" : "recompute"},
               {"operators", operators_json(target.deltas.operators)}};
  if (!target.recompute_reason.empty()) {
    json["reason"] = target.recompute_reason;
  }
  if (!target.deltas.operators.empty()) {
    json["recompute_bytes"] = target.deltas.recompute_bytes;
  }
  return json;
}

RunRecord record_in(const Json& json) {
  RunRecord record{
      .run_id = json.at("run_id"),
      .outcome = json.at("outcome"),
      .started_ms = json.at("started_ms"),
      .duration_ms = json.at("duration_ms").get<std::int64_t>(),
      .data_bytes_read = json.at("data_bytes_read"),
      .counts = {.inserted = json.at("inserted"), .updated = json.at("updated"), .deleted = json.at("deleted")},
      .quarantined = json.at("quarantined")};
  for (const Json& stage : json.at("stages")) {
    record.stages.push_back({.name = stage.at("name"), .duration_ms = stage.at("duration_ms")});
  }
  for (const Json& audit : json.at("audits")) {
    record.audits.push_back(audit_in(audit));
  }
  std::ranges::transform(json.value("targets", Json::array()), std::back_inserter(record.targets), target_in);
  if (json.contains("error")) {
    record.error = error_in(json.at("error"));
  }
  return record;
}

}  // namespace

RunRecord RunRecord::of(const pipeline::RunResult& result) {
  RunRecord record{.run_id = result.run_id,
                   .outcome = std::string(result.rolled_back_to && !result.error ? "rolled_back"
                                          : result.replayed > 0 && !result.error ? "replayed"
                                                                                 : result.outcome()),
                   .started_ms = result.started_ms,
                   .duration_ms = result.duration_ms,
                   .data_bytes_read = result.data_bytes_read,
                   .stages = result.stages,
                   .audits = result.audits,
                   .error = result.failure()};
  for (const pipeline::TargetResult& target : result.targets) {
    record.counts.inserted += target.counts.inserted;
    record.counts.updated += target.counts.updated;
    record.counts.deleted += target.counts.deleted;
    record.quarantined += target.quarantined;
    if (target.is_published || target.branch) {
      record.targets.push_back(
          {.table = target.table, .recompute_reason = target.recompute_reason.value_or(""), .deltas = target.deltas});
    }
  }
  return record;
}

std::string headline_of(const Error& error) {
  std::string line = error.message().substr(0, error.message().find('\n'));
  for (const std::string_view lead_in : {":", ", such as"}) {
    line.resize(line.size() - (line.ends_with(lead_in) ? lead_in.size() : 0));
  }
  return line;
}

Json error_json(const Error& error) {
  return {{"kind", to_string(error.kind())}, {"message", error.message()}, {"hint", error.hint()}};
}

Json operators_json(std::span<const deltas::OperatorExplanation> operators) {
  Json list = Json::array();
  for (const deltas::OperatorExplanation& op : operators) {
    Json& json = list.emplace_back(
        Json{{"depth", op.depth}, {"operator", op.name}, {"rule", op.rule}, {"repeated", op.is_repeated}});
    if (!op.source.empty()) {
      json["source"] = op.source;
    }
    if (op.stored_rows) {
      json["stored_rows"] = *op.stored_rows;
    }
    if (op.most_bytes) {
      json["most_bytes"] = *op.most_bytes;
    }
  }
  return list;
}

Json stages_json(std::span<const pipeline::StageTime> stages) {
  Json list = Json::array();
  for (const pipeline::StageTime& stage : stages) {
    list.push_back({{"name", stage.name}, {"duration_ms", stage.duration_ms}});
  }
  return list;
}

Json audits_json(std::span<const pipeline::AuditResult> audits) {
  Json list = Json::array();
  for (const pipeline::AuditResult& audit : audits) {
    Json& entry = list.emplace_back(Json{{"table", audit.table},
                                         {"name", audit.name},
                                         {"outcome", audit.outcome},
                                         {"failing_rows", audit.failing_rows}});
    for (const auto& row : audit.sample) {
      entry["columns"] = audit.columns;
      Json& values = entry["sample"].emplace_back(Json::array());
      for (const std::optional<std::string>& value : row) {
        values.push_back(json_or_null(value));
      }
    }
  }
  return list;
}

Json record_json(const RunRecord& record) {
  Json json = {{"run_id", record.run_id}, {"outcome", record.outcome}, {"started_ms", record.started_ms}};
  if (record.duration_ms) {
    json.update({{"duration_ms", *record.duration_ms},
                 {"data_bytes_read", record.data_bytes_read},
                 {"inserted", record.counts.inserted},
                 {"updated", record.counts.updated},
                 {"deleted", record.counts.deleted},
                 {"quarantined", record.quarantined},
                 {"stages", stages_json(record.stages)},
                 {"audits", audits_json(record.audits)}});
  }
  for (const TargetRecord& target : record.targets) {
    json["targets"].push_back(target_json(target));
  }
  if (record.error) {
    json["error"] = error_json(*record.error);
  }
  return json;
}

std::string serialize_record(const RunRecord& record) {
  Json json = record_json(record);
  json["version"] = kRecordVersion;
  return dump_json(json);
}

std::optional<RunRecord> parse_record(std::string_view text) {
  try {
    const Json json = parse_json(text);
    return json.at("version") == kRecordVersion ? std::optional(record_in(json)) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace floeline::observability
