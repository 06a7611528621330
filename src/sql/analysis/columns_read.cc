#include "sql/analysis/columns_read.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {
namespace {

bool reads_unnamed_columns(const Json& node) {
  constexpr std::array<std::string_view, 5> kPlainTables = {"BASE_TABLE", "SUBQUERY", "JOIN", "EMPTY",
                                                            "EXPRESSION_LIST"};
  const Json& from = member(node, "from_table");
  return class_of(node) == "STAR" || class_of(node) == "POSITIONAL_REFERENCE" ||
         text_of(node, "ref_type") == "NATURAL" ||
         (type_of(node) == "BASE_TABLE" && !member(node, "column_name_alias").empty()) || type_of(node) == "PIVOT" ||
         type_of(node) == "TABLE_FUNCTION" || (!from.is_null() && !std::ranges::contains(kPlainTables, type_of(from)));
}

}  // namespace

std::vector<int> columns_read(const Query& query, const iceberg::Schema& schema) {
  std::set<std::string> names;
  std::set<std::string> last_parts;
  std::set<std::string> tables;
  walk(query.tree(), [&](const Json& node) {
    if (const std::vector<std::string> path = column_path(node); !path.empty()) {
      names.insert(path.begin(), path.end());
      last_parts.insert(path.back());
    }
    for (const Json& name : member(node, "using_columns")) {
      names.insert(to_lower(name.get<std::string>()));
    }
    if (type_of(node) == "BASE_TABLE") {
      tables.insert(alias_of(node));
    }
    return true;
  });
  std::set<std::string> distinct;
  // DuckDB gives a suffix to a name that differs from another only in case.
  const bool has_suffixes = !std::ranges::all_of(
      schema.fields, [&](const iceberg::Field& field) { return distinct.insert(to_lower(field.name)).second; });
  const bool reads_any =
      has_suffixes || contains(query.tree(), reads_unnamed_columns) ||
      std::ranges::any_of(tables, [&](const std::string& table) { return last_parts.contains(table); });
  std::vector<int> columns;
  for (int i = 0; i < std::ssize(schema.fields); ++i) {
    if (reads_any || names.contains(to_lower(schema.fields[i].name))) {
      columns.push_back(i);
    }
  }
  return columns;
}

}  // namespace floeline::sql
