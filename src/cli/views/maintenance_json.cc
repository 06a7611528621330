#include "cli/views/json_parts.h"
#include "cli/views/maintenance_views.h"

namespace floeline::cli {
namespace {

Json step_json(const maintenance::CompactionResult& result) {
  return {{"partitions", result.partitions},
          {"data_files_removed", result.data_files_removed},
          {"delete_files_removed", result.delete_files_removed},
          {"data_files_added", result.data_files_added},
          {"bytes_removed", result.bytes_removed},
          {"bytes_added", result.bytes_added},
          {"commits", result.commits}};
}

Json step_json(const maintenance::IndexResult& result) {
  return {{"segments_removed", result.segments_removed},
          {"segments_added", result.segments_added},
          {"rows_indexed", result.rows_indexed},
          {"bytes_removed", result.bytes_removed},
          {"bytes_added", result.bytes_added}};
}

Json step_json(const maintenance::ManifestResult& result) {
  return {{"manifests_removed", result.manifests_removed},
          {"manifests_added", result.manifests_added},
          {"manifests_kept", result.manifests_kept},
          {"bytes_removed", result.bytes_removed},
          {"bytes_added", result.bytes_added}};
}

Json step_json(const maintenance::ExpiryResult& result) {
  return {{"snapshots", result.snapshots},           {"refs", result.refs},
          {"content_files", result.content_files},   {"content_bytes", result.content_bytes},
          {"snapshot_files", result.snapshot_files}, {"metadata_files", result.metadata_files},
          {"foreign_files", result.foreign_files}};
}

Json step_json(const maintenance::OrphanResult& result) {
  return {{"files", result.files}, {"bytes", result.bytes}, {"examples", result.examples}};
}

Json health_json(const maintenance::PartitionHealth& health) {
  return {{"data_files", health.data_files},     {"small_files", health.small_files},
          {"data_bytes", health.data_bytes},     {"rows", health.rows},
          {"delete_files", health.delete_files}, {"dangling_delete_files", health.dangling_delete_files},
          {"deletes", health.deletes},           {"files_saved", health.files_saved}};
}

}  // namespace

std::string as_json(const maintenance::MaintenanceResult& result) {
  using maintenance::Step;
  Json json = {{"table", result.table},
               {"outcome", result.outcome()},
               {"dry_run", result.is_dry_run},
               {"changed_properties", result.changed_properties},
               {"skipped", Json::object()},
               {"requests", traffic_json(result.traffic)},
               {"data_bytes_read", result.data_bytes_read},
               {"duration_ms", result.duration_ms}};
  const auto add = [&](Step step, const auto& part) {
    if (part) {
      json[to_string(step)] = step_json(*part);
    }
  };
  add(Step::Compact, result.compaction);
  add(Step::Index, result.index);
  add(Step::Manifests, result.manifests);
  add(Step::Expire, result.expiry);
  add(Step::Orphans, result.orphans);
  for (const auto& [step, reason] : result.skipped) {
    json["skipped"][to_string(step)] = reason;
  }
  if (result.error) {
    json["error"] = error_json(*result.error);
  }
  return dump_json(json);
}

std::string as_json(const app::DoctorReport& report) {
  const maintenance::Diagnosis& diagnosis = report.diagnosis;
  Json json = {{"table", diagnosis.table},
               {"healthy", diagnosis.findings.empty()},
               {"format_version", diagnosis.format_version},
               {"partitions", diagnosis.partitions},
               {"manifests", diagnosis.manifests},
               {"manifest_bytes", diagnosis.manifest_bytes},
               {"metadata_json_bytes", diagnosis.metadata_json_bytes},
               {"stats_columns", diagnosis.stats_columns},
               {"snapshots", diagnosis.snapshots},
               {"refs", diagnosis.refs},
               {"abandoned_refs", diagnosis.abandoned_refs},
               {"worst_partitions", Json::array()},
               {"indexes", Json::array()},
               {"findings", Json::array()}};
  json.update(health_json(diagnosis.totals));
  for (const maintenance::PartitionHealth& partition : diagnosis.worst_partitions) {
    json["worst_partitions"].emplace_back(health_json(partition))["partition"] = partition.name;
  }
  for (const maintenance::IndexHealth& index : diagnosis.indexes) {
    json["indexes"].push_back({{"columns", index.columns},
                               {"segments", index.segments},
                               {"bytes", index.bytes},
                               {"covered_rows", index.covered_rows},
                               {"uncovered_rows", index.uncovered_rows},
                               {"uncovered_files", index.uncovered_files}});
  }
  for (const maintenance::Finding& finding : diagnosis.findings) {
    json["findings"].push_back(
        {{"kind", finding.kind},
         {"problem", finding.problem},
         {"command", finding.flags.empty() ? Json() : Json(fmt::format("{} {}", report.command, finding.flags))},
         {"advice", finding.advice}});
  }
  return dump_json(json);
}

std::string as_json(const app::RelocateReport& report) {
  Json tables = Json::array();
  for (const auto& [table, move, files] : report.tables) {
    tables.push_back({{"table", table},
                      {"from", move.from},
                      {"to", move.to},
                      {"rewritten_files", files.rewritten_files},
                      {"copied_files", files.copied_files}});
  }
  return dump_json(Json::object({{"tables", tables}}));
}

}  // namespace floeline::cli
