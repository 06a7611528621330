#include "commit/staged_run.h"

#include <nlohmann/json.hpp>

#include "base/json/json.h"
#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"

namespace floeline::commit {
namespace {

constexpr int kStagedRunVersion = 1;

}  // namespace

std::string staging_branch(std::string_view pipeline, std::string_view run_id) {
  return fmt::format("floeline-{}-{}", pipeline, run_id);
}

std::string staged_run_property(std::string_view pipeline) { return fmt::format("floeline.staged.{}", pipeline); }

std::string serialize_staged_run(const StagedRun& run) {
  return dump_json({{"version", kStagedRunVersion},
                    {"run-id", run.run_id},
                    {"snapshot-id", std::to_string(run.snapshot_id)},
                    {"previous-run-id", run.previous_run_id},
                    {"schema-id", run.schema_id},
                    {"handover", parse_json(run.details)}});
}

std::optional<StagedRun> find_staged_run(const iceberg::TableMetadata& metadata, std::string_view pipeline) {
  const auto found = metadata.properties.find(staged_run_property(pipeline));
  if (found == metadata.properties.end()) {
    return std::nullopt;
  }
  const Json json = Json::parse(found->second, nullptr, false);
  const auto damaged = [&] {
    return Error(ErrorKind::Corrupt, "The property {} of the table at {} is damaged, or from a later release",
                 found->first, metadata.location)
        .with_hint("Use the release that wrote it, or remove the property and stage the run again.");
  };
  try {
    if (json.at("version") != kStagedRunVersion) {
      throw damaged();
    }
    return StagedRun{.run_id = json.at("run-id"),
                     .snapshot_id = std::stoll(json.at("snapshot-id").get<std::string>()),
                     .previous_run_id = json.at("previous-run-id"),
                     .schema_id = json.at("schema-id"),
                     .details = dump_json(json.at("handover"))};
  } catch (const std::exception&) {
    throw damaged();
  }
}

iceberg::FileChanges files_changed_by(const Context& context, const iceberg::Table& table,
                                      const iceberg::Snapshot& snapshot) {
  iceberg::FileChanges files;
  for (const iceberg::ManifestFile& manifest : iceberg::read_manifest_list(context, table, &snapshot)) {
    if (manifest.added_snapshot_id != snapshot.id) {
      continue;
    }
    iceberg::ManifestReader reader(context, table, manifest, {.all = true});
    while (iceberg::ManifestEntry* entry = reader.next()) {
      if (entry->snapshot_id == snapshot.id && entry->status != iceberg::EntryStatus::Existing) {
        (entry->status == iceberg::EntryStatus::Added ? files.added : files.removed).push_back(std::move(entry->file));
      }
    }
  }
  return files;
}

}  // namespace floeline::commit
