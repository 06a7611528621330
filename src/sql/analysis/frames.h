#pragma once

// What names mean at each place in a query.

#include <memory>
#include <optional>

#include <nlohmann/json.hpp>

#include "base/json/json.h"
#include "sql/session.h"

namespace floeline::sql {

/// A column of an item of FROM. Ids rise in the order in which items are met, so those of enclosing queries are lower.
struct Column {
  int id = 0;
  std::string name;
  std::string exact_type;
  /// The item's alias, and its qualifier if that may precede the alias, in lower case.
  std::string table;
  std::string qualifier;
};

/// An entry of a select list, after `*` is expanded.
struct Item {
  std::string name;
  /// Null when it is `column`.
  const Json* expression = nullptr;
  Column column;
  /// Whether it may stand for several result columns, as COLUMNS(...) and the unnest of a struct do.
  bool expands = false;
};

/// One level of a query's nesting: some CTEs, or a FROM.
struct Frame {
  const Frame* outer = nullptr;
  std::vector<const Json*> ctes;
  const Json* from = nullptr;
  /// What a qualified name can reach.
  std::vector<Column> columns;
  /// What `*` gives and a bare name can reach, where USING makes two columns one.
  std::vector<Column> merged;
  std::vector<Item> items;
};

std::vector<Item> expand_select_list(const Json& select_list, const Frame& frame);

/// The one column of this name, ignoring case. Null if there are none or several.
const Column* find_column(const std::vector<Column>& columns, std::string_view name);

/// Asks DuckDB for the result columns of a query that stands within `frame`, or of an item of FROM. Throws Config.
std::vector<BoundColumn> bind_query(Session& session, const Json& node, const Frame* frame);
std::vector<BoundColumn> bind_table(Session& session, const Json& table, const Frame* frame);
/// The exact type of an expression over the frame's FROM, or "".
std::string bind_expression(Session& session, const Json& expression, const Frame& frame);

}  // namespace floeline::sql
