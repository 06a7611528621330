#include "sources/topic/topic_keys.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "formats/records/record_layout.h"
#include "sql/syntax/syntax.h"

namespace floeline::sources {
namespace {

/// The entries of select lists, at any depth, that give the name to something other than the column of that name.
std::vector<const Json*> entries_named(const sql::Query& query, const std::string& name) {
  std::vector<const Json*> entries;
  const auto consider = [&](const Json& entry, std::string_view alias) {
    const std::vector<std::string> path = sql::column_path(entry);
    if (equals_ignoring_case(alias, name) && (path.empty() || !equals_ignoring_case(path.back(), name))) {
      entries.push_back(&entry);
    }
  };
  sql::walk(query.tree(), [&](const Json& node) {
    for (const Json& entry : sql::member(node, "select_list")) {
      consider(entry, sql::text_of(entry, "alias"));
    }
    for (const Json& entry : sql::member(node, "replace_list")) {
      consider(sql::member(entry, "value"), sql::text_of(entry, "key"));
    }
    return true;
  });
  return entries;
}

void trace_name(const sql::Query& query, const std::string& name, std::set<std::string>& open,
                std::set<std::string>& found) {
  const std::vector<const Json*> entries = entries_named(query, name);
  if (entries.empty() || !open.insert(name).second) {
    found.insert(name);
    return;
  }
  for (const Json* entry : entries) {
    sql::walk(*entry, [&](const Json& node) {
      for (const std::string& part : sql::column_path(node)) {
        trace_name(query, part, open, found);
      }
      return true;
    });
  }
  open.erase(name);
}

}  // namespace

std::set<std::string> names_behind(const sql::Query& query, std::span<const std::string> columns) {
  std::set<std::string> found;
  std::set<std::string> open;
  for (const std::string& column : columns) {
    trace_name(query, to_lower(column), open, found);
  }
  return found;
}

std::optional<std::string> record_column_behind(const TargetInfo& target, const std::string& column) {
  const sql::Query& query = *target.query;
  const std::vector<const Json*> entries = entries_named(query, column);
  if (target.config.processor || entries.size() > 1) {
    return std::nullopt;
  }
  const std::vector<std::string> path = entries.empty() ? std::vector{column} : sql::column_path(*entries.front());
  return !path.empty() && entries_named(query, path.back()).empty() ? std::optional(path.back()) : std::nullopt;
}

namespace {

/// As names_behind(), without those that stand for relations.
std::set<std::string> columns_behind(const sql::Query& query, const std::string& column) {
  std::set<std::string> names = names_behind(query, {&column, 1});
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::any_of(query.relations(),
                               [&](const auto& relation) { return relation.matches({.name = name}); }) ||
           sql::contains(query.tree(), [&](const Json& node) {
             return sql::type_of(node) == "BASE_TABLE" && sql::alias_of(node) == name;
           });
  });
  return names;
}

}  // namespace

bool is_made_from_position(const sql::Query& query, const std::string& column) {
  const std::set<std::string> names = columns_behind(query, column);
  return names.contains("_lsn") || names.contains("_offset");
}

void fit_rules_to_debezium(const TargetInfo& target, data::MergeRules& rules) {
  const std::optional<std::string>& sequence = target.config.sequence_by;
  if (!sequence || !rules.sequence) {
    return;
  }
  const std::set<std::string> names = columns_behind(*target.query, *sequence);
  const auto is_position = [](const std::string& name) {
    return name != "_key" && std::ranges::contains(formats::kRecordColumns, name);
  };
  if (names.empty() || !std::ranges::all_of(names, is_position)) {
    rules.deletes_lack_sequence = true;
  } else if (target.stream_count == 1) {
    rules.sequence.reset();
  } else if (names.contains("_lsn") || names.contains("_source_time")) {
    throw Error(ErrorKind::Config, "{} is not in the order of commits, so it cannot order the events of several topics",
                printable(*sequence))
        .with_hint("Take sequence_by from _offset if each row has one topic, and otherwise from a column of the rows.");
  }
}

}  // namespace floeline::sources
