#include "sql/analysis/frames.h"

#include <algorithm>

#include "base/text.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {
namespace {

constexpr std::string_view kProbeAlias = "floeline probe";

bool is_star(const Json& node) { return class_of(node) == "STAR"; }

/// `entry` is a bare name, or an object with a table and a column.
bool names_column(const Json& entry, const Column& column) {
  if (entry.is_string()) {
    return equals_ignoring_case(entry.get_ref<const std::string&>(), column.name);
  }
  const std::string table = to_lower(text_of(entry, "table"));
  return equals_ignoring_case(text_of(entry, "column"), column.name) && (table.empty() || table == column.table);
}

const Json* find_entry(const Json& star, std::string_view list, const Column& column) {
  for (const Json& entry : member(star, list)) {
    if (names_column(has(entry, "key") ? entry["key"] : entry, column)) {
      return &entry;
    }
  }
  return nullptr;
}

Item item_of(const Json& expression, std::string_view name) {
  return {.name = std::string(name),
          .expression = &expression,
          .expands = contains_directly(expression, [](const Json& node) { return is_star(node) || is_unnest(node); })};
}

void expand_star(const Json& star, const Frame& frame, std::vector<Item>& items) {
  const std::string table = to_lower(text_of(star, "relation_name"));
  const bool is_struct = !table.empty() && !std::ranges::contains(frame.columns, table, &Column::table);
  const bool splits_using = has(star, "qualified_exclude_list") && frame.columns.size() != frame.merged.size();
  if (has(star, "columns") || is_struct || splits_using) {
    return items.push_back(item_of(star, ""));
  }
  for (const Column& column : table.empty() ? frame.merged : frame.columns) {
    if ((!table.empty() && column.table != table) || find_entry(star, "exclude_list", column) != nullptr ||
        find_entry(star, "qualified_exclude_list", column) != nullptr) {
      continue;
    }
    if (const Json* replaced = find_entry(star, "replace_list", column)) {
      items.push_back(item_of(member(*replaced, "value"), column.name));
    } else {
      const Json* renamed = find_entry(star, "rename_list", column);
      items.push_back(
          {.name = renamed == nullptr ? column.name : std::string(text_of(*renamed, "value")), .column = column});
    }
  }
}

}  // namespace

std::vector<Item> expand_select_list(const Json& select_list, const Frame& frame) {
  std::vector<Item> items;
  for (const Json& expression : select_list) {
    if (is_star(expression)) {
      expand_star(expression, frame, items);
    } else {
      items.push_back(item_of(expression, text_of(expression, "alias")));
    }
  }
  return items;
}

const Column* find_column(const std::vector<Column>& columns, std::string_view name) {
  const auto is_named = [&](const Column& column) { return equals_ignoring_case(column.name, name); };
  return std::ranges::count_if(columns, is_named) == 1 ? &*std::ranges::find_if(columns, is_named) : nullptr;
}

std::vector<BoundColumn> bind_query(Session& session, const Json& node, const Frame* frame) {
  Json query = node;
  for (; frame != nullptr; frame = frame->outer) {
    Json from = {{"type", "SUBQUERY"}, {"alias", kProbeAlias}, {"subquery", {{"node", std::move(query)}}}};
    if (frame->from != nullptr && type_of(*frame->from) != "EMPTY") {
      from = {{"type", "JOIN"}, {"join_type", "INNER"}, {"ref_type", "CROSS"}, {"left", *frame->from}, {"right", from}};
    }
    query = select_node(star_of(kProbeAlias), std::move(from));
    for (const Json* cte : frame->ctes) {
      query["cte_map"]["map"].push_back(*cte);
    }
  }
  return session.bound_columns(select_from_tree(query));
}

std::vector<BoundColumn> bind_table(Session& session, const Json& table, const Frame* frame) {
  return bind_query(session, select_node(star_of(""), table), frame);
}

std::string bind_expression(Session& session, const Json& expression, const Frame& frame) {
  try {
    return bind_query(session, select_node(expression, *frame.from), frame.outer).front().exact_type;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Config) {
      throw;
    }
    // The expression uses an alias from the select list, so it does not bind alone.
    return "";
  }
}

}  // namespace floeline::sql
