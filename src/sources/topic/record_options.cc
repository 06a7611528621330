#include "sources/topic/record_options.h"

#include <algorithm>

#include "base/text.h"
#include "data/columns/change_type.h"
#include "sources/topic/topic_keys.h"

namespace floeline::sources {
namespace {

using data::kChangeTypeColumn;

/// The `_` columns to add to the records' own.
std::vector<std::string> offered_columns(const TargetInfo& target, bool is_debezium) {
  const config::Target& config = target.config;
  std::vector<std::string> offered;
  std::ranges::copy_if(std::span(formats::kRecordColumns).first(is_debezium ? 6 : 4), std::back_inserter(offered),
                       [&](const char* name) {
                         const bool is_key =
                             config.sequence_by == name || std::ranges::contains(config.identifier, name);
                         // A key need not be text, so it is kept only if it is asked for.
                         return (config.sql ? target.names.mentions(name) : is_key) ||
                                (target.keeping && name != std::string_view("_key"));
                       });
  const bool makes_its_own = target.names.computes(kChangeTypeColumn) && !target.names.mentions(kChangeTypeColumn);
  if ((target.mode.applies_changes || is_debezium) && !makes_its_own) {
    offered.emplace_back(kChangeTypeColumn);
  }
  return offered;
}

}  // namespace

bool needs_column(const TargetInfo& target, const std::string& column) {
  return target.names.mentions(column) || target.is_named_by_audit(column);
}

formats::RecordOptions record_options(const TargetInfoPtr& target, const TopicFeed& feed,
                                      std::vector<iceberg::Field> earlier) {
  using enum formats::RecordOptions::Tombstone;
  const TopicSettings& source = feed.config();
  const config::Target& config = target->config;
  formats::RecordOptions options{
      .topic = source.topic,
      .format = static_cast<formats::RecordOptions::Format>(source.format),
      .registry = feed.registry(),
      .columns = target->file_options(source.columns),
      .offered = offered_columns(*target, source.is_debezium()),
      .is_needed = [&target = *target](const std::string& name) { return needs_column(target, name); }};
  formats::FileOptions& columns = options.columns;
  columns.max_record_bytes = source.max_record_bytes;
  if (!target->keeping) {
    columns.earlier = std::move(earlier);
  }
  const auto is_not_the_records = [&](const std::string& name) {
    return target->computes(name) || std::ranges::contains(options.offered, name);
  };
  std::erase_if(columns.target, [&](const iceberg::Field& field) { return is_not_the_records(field.name); });
  std::erase_if(columns.identifier, is_not_the_records);
  const bool applies_changes = target->mode.applies_changes;
  if (applies_changes && source.is_debezium()) {
    const std::set<std::string> behind = names_behind(*target->query, target->identifier);
    if (!config.processor && !behind.contains("_key")) {
      options.identifying.assign_range(behind);
    }
  }
  if (applies_changes) {
    // Unlike a file, a record cannot be mended, so one with no identifier may be set aside too.
    columns.not_null.append_range(target->identifier);
  }
  // A query may filter NULLs out, or take those columns from another source.
  const bool takes_keys_as_they_are =
      config.is_copy() || (source.quarantine_bad_rows && target->query->relations().size() == 1);
  std::erase_if(columns.not_null,
                [&](const std::string& name) { return !takes_keys_as_they_are || is_not_the_records(name); });
  for (iceberg::Field& field : columns.target) {
    field.required &= config.is_copy() && !config.patches;
  }
  const bool can_delete = applies_changes && std::ranges::contains(options.offered, kChangeTypeColumn);
  // Debezium's tombstone repeats the delete before it, unless compaction has taken that.
  options.tombstone = can_delete ? Deletes : source.is_debezium() ? IsSkipped : IsBad;
  return options;
}

}  // namespace floeline::sources
