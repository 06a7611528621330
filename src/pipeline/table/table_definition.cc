#include "pipeline/table/table_definition.h"

#include <algorithm>

#include <fmt/format.h>

#include "iceberg/metadata/metrics_mode.h"
#include "iceberg/types/field_names.h"
#include "sinks/enrolment.h"

namespace floeline::pipeline {
namespace {

/// Statistics are most of a manifest, and a wide table's later columns are seldom filtered by.
constexpr int kLeadingStatsColumns = 32;

/// As a limit and not as a list, so that columns added to a narrow table get statistics too.
void limit_statistics(iceberg::TableDefinition& definition, std::vector<std::string> keys) {
  iceberg::Properties& properties = definition.properties;
  if (properties.contains(iceberg::kDefaultMetricsProperty)) {
    return;
  }
  properties.try_emplace(iceberg::kInferredMetricsProperty, std::to_string(kLeadingStatsColumns));
  const iceberg::TableMetadata draft{.schemas = {definition.schema},
                                     .current_schema_id = definition.schema.id,
                                     .specs = {definition.spec},
                                     .default_spec_id = definition.spec.id,
                                     .sort_orders = {definition.sort_order},
                                     .default_sort_order_id = definition.sort_order.id,
                                     .properties = properties};
  std::ranges::move(iceberg::layout_columns(draft), std::back_inserter(keys));
  const iceberg::Properties wanted = iceberg::metrics_only_for(definition.schema, keys);
  const auto modes = iceberg::metrics_modes(draft, definition.schema);
  for (const auto& [name, field] : iceberg::named_fields(definition.schema)) {
    if (const auto property = wanted.find(iceberg::kColumnMetricsPrefix + name);
        property != wanted.end() && !field->type.is_nested() &&
        modes.at(field->id).kind == iceberg::MetricsMode::Kind::None) {
      properties.insert(*property);
    }
  }
}

}  // namespace

iceberg::TableDefinition definition_for(const config::Target& config, const iceberg::Schema& schema,
                                        std::span<const std::string> identifier, bool expects_scattered_updates) {
  iceberg::TableDefinition definition{.schema = schema,
                                      .spec = iceberg::parse_partition_spec(schema, config.partition_by),
                                      .sort_order = iceberg::parse_sort_order(schema, config.sort_by),
                                      .properties = config.properties,
                                      .format_version = config.format_version};
  for (const char* operation : {"merge", "update", "delete"}) {
    definition.properties.try_emplace(fmt::format("write.{}.mode", operation), "merge-on-read");
  }
  definition.properties.try_emplace("write.parquet.compression-codec", "zstd");
  for (const config::Sink& sink : config.sinks) {
    definition.properties.insert(sinks::enrolment_from_creation(sink));
  }
  if (config.patches || expects_scattered_updates) {
    // An update decodes the pages that hold its row.
    definition.properties.try_emplace("write.parquet.page-row-limit", "2000");
    definition.properties.try_emplace("write.parquet.page-size-bytes", "131072");
  }
  if (config.stats_columns) {
    definition.properties.merge(iceberg::metrics_only_for(schema, *config.stats_columns));
    return definition;
  }
  std::vector<std::string> keys(identifier.begin(), identifier.end());
  if (config.sequence_by && schema.find_ignoring_case(*config.sequence_by) != nullptr) {
    keys.push_back(*config.sequence_by);
  }
  limit_statistics(definition, std::move(keys));
  return definition;
}

}  // namespace floeline::pipeline
