#include "pipeline/table/layout.h"

#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json/json.h"
#include "base/text.h"
#include "commit/state.h"
#include "data/columns/arrow_types.h"
#include "data/write/file_writer.h"
#include "exec/batch_ops.h"
#include "iceberg/metadata/metrics_mode.h"
#include "io/memory_storage.h"
#include "maintenance/expiry/retention.h"
#include "maintenance/expiry/thinning.h"
#include "maintenance/maintain.h"
#include "maintenance/manifests/statistics.h"
#include "maintenance/metadata_commit.h"
#include "pipeline/table/write_rules.h"

namespace floeline::pipeline {
namespace {

constexpr int kLayoutRecordVersion = 1;

/// Only the names of properties are kept, and a hash of each value, which may be long or secret.
Json asked_by(const config::Target& config) {
  Json json = Json::object();
  for (const auto& [key, terms] : {std::pair{"partition-by", &config.partition_by}, {"sort-by", &config.sort_by}}) {
    if (!terms->empty()) {
      json[key] = *terms;
    }
  }
  if (config.stats_columns) {
    json["stats-columns"] = *config.stats_columns;
  }
  for (const auto& [name, value] : config.properties) {
    json["properties"][name] = fingerprint(value).hex().substr(0, 8);
  }
  return json;
}

/// A record that cannot be read is as good as none.
Json asked_before(const iceberg::TableMetadata& metadata, const std::string& pipeline) {
  const Json json = Json::parse(metadata.property(layout_property(pipeline), ""), nullptr, /*allow_exceptions=*/false);
  return json.is_object() && json.value("version", Json()) == kLayoutRecordVersion ? json : Json::object();
}

/// One row, into memory.
void try_writing(const Context& context, iceberg::TableMetadata metadata) {
  const iceberg::Schema schema{.fields = {{.id = 1, .name = "n", .type = {.id = iceberg::TypeId::Long}}}};
  metadata.specs = {{}};
  metadata.default_spec_id = 0;
  data::DataFileWriter writer(context,
                              {.metadata = std::make_shared<iceberg::TableMetadata>(std::move(metadata)),
                               .storage = std::make_shared<io::MemoryStorage>()},
                              {.schema = schema});
  writer.write(arrow::RecordBatch::Make(data::to_arrow(schema.fields), 1, {exec::int64_array({0})}));
  writer.finish();
}

void choose_statistics(iceberg::TableMetadata& draft, const config::Target& config, LayoutChange& change) {
  const iceberg::Properties before = draft.properties;
  if (config.stats_columns) {
    maintenance::choose_stats_columns(draft, *config.stats_columns);
  } else {
    draft.properties.erase(iceberg::kDefaultMetricsProperty);
  }
  if (draft.properties != before) {
    change.phrases.push_back(fmt::format("keep statistics for {}", !config.stats_columns ? "the default columns"
                                                                   : config.stats_columns->empty()
                                                                       ? "no column"
                                                                       : join(*config.stats_columns)));
  }
}

}  // namespace

std::string layout_property(const std::string& pipeline) { return "floeline.layout." + pipeline; }

std::string layout_record(const config::Target& config) {
  Json json = asked_by(config);
  if (json.empty()) {
    return "";
  }
  json["version"] = kLayoutRecordVersion;
  return dump_json(json);
}

void partition_by(const iceberg::TableMetadata& metadata, std::span<const std::string> terms, LayoutChange& change) {
  const auto updates =
      iceberg::updates_for_spec(metadata, iceberg::parse_partition_spec(metadata.schema(), terms).fields);
  if (!updates.empty()) {
    change.phrases.push_back(terms.empty() ? "stop partitioning" : "partition by " + join(terms));
    change.commit.updates.append_range(updates);
    change.commit.requirements.emplace_back(iceberg::AssertDefaultSpec{metadata.default_spec_id});
    change.commit.requirements.emplace_back(iceberg::AssertLastPartitionId{metadata.last_partition_id});
  }
}

void sort_by(const iceberg::TableMetadata& metadata, std::span<const std::string> terms, LayoutChange& change) {
  const auto updates =
      iceberg::updates_for_sort_order(metadata, iceberg::parse_sort_order(metadata.schema(), terms).fields);
  if (!updates.empty()) {
    change.phrases.push_back(terms.empty() ? "stop sorting" : "sort by " + join(terms));
    change.commit.updates.append_range(updates);
    change.commit.requirements.emplace_back(iceberg::AssertDefaultSortOrder{metadata.default_sort_order_id});
  }
}

void check_properties(const Context& context, const iceberg::TableMetadata& draft, const iceberg::Properties& before) {
  for (const char* name : {commit::kStateKey, "format-version"}) {
    if (const auto old = before.find(name); draft.property(name, "") != (old == before.end() ? "" : old->second)) {
      throw Error(ErrorKind::Config, "{} is not a property to be set", name)
          .with_hint("{}", name == commit::kStateKey ? "It is the record of what pipelines have published."
                                                     : "Use --format-version.");
    }
  }
  if (draft.properties != before) {
    try_writing(context, draft);
    std::ignore = iceberg::metrics_modes(draft, draft.schema());
    std::ignore = maintenance::history_budget_of(draft);
    std::ignore = maintenance::max_snapshot_age_ms(draft, {});
  }
}

LayoutChange layout_change_for(const Context& context, const iceberg::TableMetadata& metadata,
                               const catalog::Abilities& abilities, const std::string& pipeline,
                               const config::Target& config) {
  LayoutChange change;
  const std::string record = layout_record(config);
  if (record == metadata.property(layout_property(pipeline), "")) {
    return change;
  }
  const Json before = asked_before(metadata, pipeline);
  const Json now = asked_by(config);
  const auto is_edited = [&](const Json::json_pointer& key) {
    return before.value(key, Json()) != now.value(key, Json());
  };
  const Json::json_pointer root;
  if (is_edited(root / "partition-by")) {
    partition_by(metadata, config.partition_by, change);
  }
  if (is_edited(root / "sort-by")) {
    sort_by(metadata, config.sort_by, change);
  }
  iceberg::TableMetadata draft = metadata;
  if (is_edited(root / "stats-columns")) {
    choose_statistics(draft, config, change);
  }
  const Json earlier_properties = before.value("properties", Json::object());
  for (const auto& entry : earlier_properties.items()) {
    if (!config.properties.contains(entry.key()) && draft.properties.erase(entry.key()) > 0) {
      change.phrases.push_back("remove the property " + entry.key());
    }
  }
  for (const auto& [name, value] : config.properties) {
    const bool stops_service =
        name.starts_with("history.expire.") && !maintenance::is_retention_property(name, abilities);
    if (is_edited(root / "properties" / name) && !stops_service &&
        std::exchange(draft.properties[name], value) != value) {
      change.phrases.push_back("set the property " + name);
    }
  }
  check_properties(context, draft, metadata.properties);
  draft.properties[layout_property(pipeline)] = record;
  if (record.empty()) {
    draft.properties.erase(layout_property(pipeline));
  }
  change.commit.updates.append_range(maintenance::property_updates(metadata.properties, draft.properties));
  change.commit.requirements.emplace_back(iceberg::AssertCurrentSchema{metadata.current_schema_id});
  return change;
}

}  // namespace floeline::pipeline
