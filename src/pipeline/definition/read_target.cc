#include "pipeline/definition/read_target.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "config/audits.h"
#include "config/values.h"
#include "pipeline/definition/variables.h"
#include "pipeline/modes/write_mode.h"
#include "sources/source.h"

namespace floeline::pipeline {
namespace {

using config::Maintenance;
using config::Node;
using config::OnSchemaChange;
using config::Pipeline;
using config::TableRef;
using config::Target;

bool same_table(const TableRef& left, const TableRef& right) {
  return left.catalog == right.catalog && left.name == right.name;
}

void check_table_is_free(const Node& node, const TableRef& table, const Pipeline& pipeline) {
  for (const Target& earlier : pipeline.targets) {
    if (same_table(earlier.table, table)) {
      throw error_at(node, "{} is a target twice", table.to_string())
          .with_hint("Combine this query with the one at {}, using UNION ALL.", earlier.place);
    }
  }
  for (const sources::SourcePtr& source : pipeline.sources) {
    if (source->table() != nullptr && same_table(*source->table(), table)) {
      throw error_at(node, "{} is both a target and the source '{}'", table.to_string(), printable(source->name))
          .with_hint("A pipeline cannot read what it writes. Publish to another table.");
    }
  }
}

void read_sql_file(const Node& node, const Pipeline& pipeline, Target& target) {
  const std::string path = std::filesystem::path(pipeline.file).parent_path() / text_of(node);
  try {
    target.sql = config::read_text_file(path);
  } catch (const Error& error) {
    throw blame(node, error);
  }
  if (trim(*target.sql).empty()) {
    throw error_at(node, "{} is empty", printable(path, 400));
  }
  target.sql_place = path + ":1";
}

std::string python_reference_of(const Node& node) {
  std::string reference = text_of(node);
  const std::vector<std::string> parts = split(reference, ':');
  if (parts.size() != 2 || parts[0].empty() || parts[1].empty() || parts[0].starts_with('.') ||
      parts[0].ends_with(".py") || reference.find_first_of("/ \n(") != std::string::npos) {
    throw error_at(node, "'python' cannot be '{}'", shown(node))
        .with_hint("Write module:function, such as scoring:score for the function score in scoring.py.");
  }
  return reference;
}

void check_one_transformation(const Node& node) {
  const Node* first = nullptr;
  for (const char* key : {"sql", "sql_file", "python", "cpp"}) {
    if (const Node* found = node.find(key); found != nullptr && first != nullptr) {
      throw error_at(*found, "A target has both '{}' and '{}'", first->key, key).with_hint("Keep one of them.");
    }
    first = first != nullptr ? first : node.find(key);
  }
}

void read_query(const Node& node, const Pipeline& pipeline, Target& target) {
  check_one_transformation(node);
  if (const Node* python = node.find("python")) {
    target.python = python_reference_of(*python);
    target.sql_place = python->place();
  } else if (const Node* cpp = node.find("cpp")) {
    target.cpp = text_of(*cpp);
    target.sql_place = cpp->place();
  } else if (const Node* sql = node.find("sql")) {
    target.sql = sql_of(*sql);
    target.sql_place = fmt::format("{}:{}", pipeline.file, sql->text_line);
  } else if (const Node* sql_file = node.find("sql_file")) {
    read_sql_file(*sql_file, pipeline, target);
  } else if (pipeline.sources.size() == 1) {
    target.sql_place = target.place;
  } else {
    throw error_at(node, "A target without a query copies the only source, but there are {}", pipeline.sources.size())
        .with_hint("Add 'sql', 'sql_file' or 'python'.");
  }
  if (const Node* version = node.find("version")) {
    if (!target.python && !target.cpp) {
      throw error_at(*version, "'version' belongs to a processor").with_hint("A changed query is noticed without it.");
    }
    target.version = text_of(*version);
  }
}

void read_write_rules(const Node& node, Target& target) {
  const auto need_identifier = [&](const Node& setting, std::string_view what) {
    // A processor may declare one.
    if (target.identifier.empty() && !target.python && !target.cpp) {
      throw error_at(setting, "{} needs an identifier", what)
          .with_hint("Name the columns that tell rows apart, such as identifier: [id].");
    }
  };
  if (const Node* identifier = node.find("identifier")) {
    target.identifier = names_of(*identifier);
  }
  const WriteMode* mode = nullptr;
  if (const Node* write = node.find("write")) {
    const std::vector<std::string_view> names = write_mode_names();
    mode = &write_mode_named(target.write.emplace(names[choice_of(*write, names)]));
    if (mode->traits.applies_changes) {
      need_identifier(*write, fmt::format("'write: {}'", mode->name));
    }
  }
  if (const Node* sequence_by = node.find("sequence_by")) {
    target.sequence_by = text_of(*sequence_by);
    need_identifier(*sequence_by, "'sequence_by'");
    if (mode != nullptr && !mode->traits.replaces_rows) {
      throw error_at(*sequence_by, "'sequence_by' does not apply to 'write: {}', which keeps every row", mode->name);
    }
  }
  target.names_on_update = node.find("on_update") != nullptr;
  if (const Node* on_update = node.find("on_update"); on_update && choice_of(*on_update, {"replace", "patch"}) == 1) {
    target.patches = true;
    need_identifier(*on_update, "'on_update: patch'");
    if (mode != nullptr && (!mode->traits.applies_changes || mode->traits.keeps_versions)) {
      throw error_at(*on_update, "'on_update: patch' does not apply to 'write: {}'", mode->name)
          .with_hint("Use write: upsert.");
    }
    target.write = target.write.value_or("upsert");
  }
  const bool keeps_versions = mode != nullptr && mode->traits.keeps_versions;
  if (const Node* track = node.find("track")) {
    if (!keeps_versions) {
      throw error_at(*track, "'track' needs 'write: history'").with_hint("It says which changes start a version.");
    }
    target.track = some_names_of(*track);
  }
  if (const Node* keep = node.find("keep_tombstones")) {
    if (keeps_versions) {
      throw error_at(*keep, "'keep_tombstones' does not apply to 'write: history', which keeps every delete");
    }
    if (!target.sequence_by) {
      throw error_at(*keep, "'keep_tombstones' needs 'sequence_by'")
          .with_hint("A tombstone holds a delete against older rows, and the sequence column says which are older.");
    }
    target.keep_tombstones_ms = text_of(*keep) == "forever" ? std::nullopt : std::optional(duration_ms_of(*keep));
  }
  if (const Node* on_change = node.find("on_schema_change")) {
    target.on_schema_change = static_cast<OnSchemaChange>(choice_of(*on_change, {"add", "fail", "ignore"}));
  }
}

/// Between brackets YAML cuts `bucket(16, id)` at its comma, so the pieces are joined again.
std::vector<std::string> expressions_of(const Node& node) {
  std::vector<std::string> expressions;
  std::ptrdiff_t open_parentheses = 0;
  for (const Node& item : items_of(node)) {
    const std::string text = text_of(item);
    if (open_parentheses > 0) {
      expressions.back() += ", " + text;
    } else {
      expressions.push_back(text);
    }
    open_parentheses += item.is_plain ? std::ranges::count(text, '(') - std::ranges::count(text, ')') : 0;
  }
  return expressions;
}

void read_layout(const Node& node, Target& target) {
  if (const Node* partition_by = node.find("partition_by")) {
    target.partition_by = expressions_of(*partition_by);
  }
  if (const Node* sort_by = node.find("sort_by")) {
    target.sort_by = expressions_of(*sort_by);
  }
  if (const Node* stats_columns = node.find("stats_columns")) {
    target.stats_columns = names_of(*stats_columns);
  }
  if (const Node* properties = node.find("properties")) {
    for (const Node& property : entries_of(*properties)) {
      if (property.key == "format-version") {
        throw error_at(property, "'format-version' is not a table property")
            .with_hint("Set 'format_version' on the target.");
      }
      target.properties[property.key] = value_of(property);
    }
  }
  if (const Node* format_version = node.find("format_version")) {
    const std::int64_t version = count_of(*format_version);
    if (version != 2 && version != 3) {
      throw error_at(*format_version, "'format_version' must be 2 or 3, not {}", version);
    }
    target.format_version = static_cast<int>(version);
  }
}

std::optional<Maintenance> maintenance_of(const Node& node) {
  const auto is_true = [](const Node& value) { return choice_of(value, {"true", "false"}) == 0; };
  if (node.kind != Node::Kind::Map) {
    return node.kind == Node::Kind::Null || is_true(node) ? std::optional(Maintenance{}) : std::nullopt;
  }
  check_keys(node, "maintenance",
             {"only", "top", "manifest_per_partition", "stats_columns", "expire_older_than", "interval"});
  Maintenance maintenance;
  if (const Node* only = node.find("only")) {
    maintenance.only = some_names_of(*only);
    for (const Node& step : items_of(*only)) {
      choice_of(step, {"compact", "index", "manifests", "expire", "orphans"});
    }
  }
  if (const Node* top = node.find("top")) {
    maintenance.top = count_of(*top);
    if (maintenance.top == 0) {
      throw error_at(*top, "'top' must be at least 1");
    }
  }
  const auto layout_key = [&](std::string_view key) {
    const Node* value = node.find(key);
    if (value != nullptr && !maintenance.only.empty() && !std::ranges::contains(maintenance.only, "manifests")) {
      throw error_at(*value, "'{}' belongs to the step 'manifests'", key).with_hint("Add that step to 'only'.");
    }
    return value;
  };
  if (const Node* per_partition = layout_key("manifest_per_partition")) {
    maintenance.manifest_per_partition = is_true(*per_partition);
  }
  if (const Node* stats_columns = layout_key("stats_columns")) {
    maintenance.stats_columns = names_of(*stats_columns);
  }
  if (const Node* age = node.find("expire_older_than")) {
    maintenance.expire_older_than_ms = duration_ms_of(*age);
  }
  if (const Node* interval = node.find("interval")) {
    maintenance.interval_ms = duration_ms_of(*interval);
  }
  return maintenance;
}

}  // namespace

Target read_target(const Node& node, const Pipeline& pipeline) {
  check_keys(node, "a target", kTargetKeys);
  Target target{.table = table_of(required(node, "table")), .place = node.place()};
  check_table_is_free(node, target.table, pipeline);
  read_query(node, pipeline, target);
  read_write_rules(node, target);
  read_layout(node, target);
  if (const Node* audits = node.find("audits")) {
    target.audits = read_audits(*audits);
  }
  fill_in_variables(node.variables ? *node.variables : config::Variables(), target);
  if (const Node* max_quarantine = node.find("max_quarantine")) {
    target.max_quarantine = amount_of(*max_quarantine);
  }
  if (const Node* staging = node.find("staging")) {
    target.staging_branch = choice_of(*staging, {"branch", "none"}) == 0;
  }
  if (const Node* maintenance = node.find("maintenance")) {
    target.maintenance = maintenance_of(*maintenance);
    target.is_maintained = target.maintenance.has_value();
  }
  if (const Node* sinks = node.find("sinks")) {
    target.sinks = read_sinks(*sinks, pipeline);
  }
  return target;
}

}  // namespace floeline::pipeline
