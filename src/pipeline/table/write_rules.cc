#include "pipeline/table/write_rules.h"

#include <algorithm>
#include <ranges>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "config/columns.h"

namespace floeline::pipeline {
namespace {

constexpr int kWriteRulesVersion = 1;

/// Before tables had the property, a load kept its sequence column's name as its state's logic.
std::optional<WriteRules> rules_of_earlier_loads(const iceberg::TableMetadata& metadata,
                                                 const commit::TableState& state) {
  const commit::PipelineState* load = state.find(kLoadPipeline);
  if (load == nullptr || load->logic.empty()) {
    return std::nullopt;
  }
  for (const iceberg::Schema& schema : metadata.schemas | std::views::reverse) {
    if (const iceberg::Field* then = schema.find_ignoring_case(load->logic)) {
      if (const iceberg::Field* now = metadata.schema().find(then->id)) {
        return WriteRules{.sequence_by = now->name, .sequence_writers = {kLoadPipeline}};
      }
    }
  }
  return std::nullopt;
}

/// A load's flags are for that load, so leaving one out changes nothing.
bool may_change(const std::set<std::string>& writers, const Writer& writer) {
  return writers.empty() || (!writer.is_load() && writers.contains(writer.name));
}

void enrol(std::set<std::string>& writers, const Writer& writer, bool names_rule) {
  if (names_rule && (writers.empty() || !writer.is_load())) {
    writers.insert(writer.name);
  } else if (!names_rule && !writer.is_load()) {
    writers.erase(writer.name);
  }
}

Error contradiction(const config::Target& config, std::string_view rule, std::string_view named) {
  return Error(ErrorKind::Config, "{} is written with {}, not {}", config.table.to_string(), rule, named)
      .with_hint(
          "Leave the setting out to obey the table's. To change it for every writer, add --replace-rules this once.");
}

void obey_sequence(WriteRules& rules, const Writer& writer, config::Target& config) {
  if (config.sequence_by && !rules.has_sequence(config.sequence_by)) {
    if (!may_change(rules.sequence_writers, writer)) {
      throw contradiction(config, "sequence_by: " + printable(*rules.sequence_by), printable(*config.sequence_by));
    }
    rules.sequence_by = config.sequence_by;
    rules.sequence_writers.clear();
  }
  enrol(rules.sequence_writers, writer, config.sequence_by && !writer.orders_by_position);
  if (rules.sequence_writers.empty()) {
    rules.sequence_by.reset();
  } else if (!config.sequence_by) {
    config.sequence_by = rules.sequence_by;
  }
}

void obey_on_update(WriteRules& rules, const Writer& writer, config::Target& config) {
  if (config.names_on_update && !config.patches) {
    if (!may_change(rules.patch_writers, writer)) {
      throw contradiction(config, "on_update: patch", "replace");
    }
    rules.patch_writers.clear();
  }
  enrol(rules.patch_writers, writer, config.patches);
  config.patches = rules.patches();
}

}  // namespace

bool WriteRules::has_sequence(const std::optional<std::string>& column) const {
  return sequence_by && column ? equals_ignoring_case(*sequence_by, *column) : sequence_by == column;
}

std::optional<WriteRules> read_write_rules(const iceberg::TableMetadata& metadata, const commit::TableState& state) {
  const std::string text = metadata.property(kWriteRulesProperty, "");
  if (text.empty()) {
    return rules_of_earlier_loads(metadata, state);
  }
  try {
    if (const Json json = Json::parse(text); json.at("version") == kWriteRulesVersion) {
      WriteRules rules;
      if (json.contains("sequence-by")) {
        // A column that has been dropped orders nothing.
        const Json& sequence = json.at("sequence-by");
        if (const iceberg::Field* field = metadata.schema().find(sequence.at("field-id").get<iceberg::FieldId>())) {
          rules.sequence_by = field->name;
          sequence.at("writers").get_to(rules.sequence_writers);
        }
      }
      if (json.contains("patch")) {
        json.at("patch").at("writers").get_to(rules.patch_writers);
      }
      if (rules.sequence_by.has_value() != rules.sequence_writers.empty()) {
        return rules;
      }
    }
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): reported below
  }
  throw Error(ErrorKind::Corrupt, "The property {} of the table at {} is damaged, or from a later release",
              kWriteRulesProperty, metadata.location)
      .with_hint("Use the release that wrote it, or remove the property and name sequence_by and on_update again.");
}

std::string serialize_write_rules(const WriteRules& rules, const iceberg::Schema& schema) {
  Json json = {{"version", kWriteRulesVersion}};
  if (rules.sequence_by) {
    json["sequence-by"] = {
        {"field-id", schema.fields[config::column_index(schema, *rules.sequence_by, "sequence", "the table")].id},
        {"writers", rules.sequence_writers}};
  }
  if (rules.patches()) {
    json["patch"]["writers"] = rules.patch_writers;
  }
  return dump_json(json);
}

WriteRules obey_write_rules(WriteRules rules, const Writer& writer, config::Target& config) {
  // A sync pipeline is the table's only one, and decides all its rows.
  if (writer.replaces_rules || (writer.mode.owns_table && !writer.is_load())) {
    rules = {};
  }
  if (writer.mode.replaces_rows) {
    obey_sequence(rules, writer, config);
  }
  if (writer.mode.applies_changes) {
    obey_on_update(rules, writer, config);
  }
  return rules;
}

std::vector<std::string> names_of_field(const iceberg::TableMetadata& metadata, const iceberg::Field& field) {
  std::vector<std::string> names = {field.name};
  for (const iceberg::Schema& schema : metadata.schemas | std::views::reverse) {
    if (const iceberg::Field* then = schema.find(field.id);
        then != nullptr && !std::ranges::contains(names, then->name)) {
      names.push_back(then->name);
    }
  }
  return names;
}

}  // namespace floeline::pipeline
