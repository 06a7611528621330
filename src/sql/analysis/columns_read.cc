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

ColumnsRead::ColumnsRead(const Query& query) {
  std::set<std::string> last_parts;
  std::set<std::string> tables;
  walk(query.tree(), [&](const Json& node) {
    if (const std::vector<std::string> path = column_path(node); !path.empty()) {
      named_.insert(path.begin(), path.end());
      last_parts.insert(path.back());
    }
    for (const Json& name : member(node, "using_columns")) {
      named_.insert(to_lower(name.get<std::string>()));
    }
    if (type_of(node) == "BASE_TABLE") {
      tables.insert(alias_of(node));
    }
    if (reads_unnamed_columns(node)) {
      std::set<std::string> excluded;
      for (const Json& name : member(node, "exclude_list")) {
        if (const std::string lower = name.is_string() ? to_lower(name.get<std::string>()) : "";
            !all_but_ || all_but_->contains(lower)) {
          excluded.insert(lower);
        }
      }
      all_but_ = std::move(excluded);
    }
    return true;
  });
  if (std::ranges::any_of(tables, [&](const std::string& table) { return last_parts.contains(table); })) {
    all_but_.emplace();
  }
}

bool ColumnsRead::includes(std::string_view column) const {
  const std::string name = to_lower(column);
  return named_.contains(name) || (all_but_ && !all_but_->contains(name));
}

std::vector<int> columns_read(const Query& query, const iceberg::Schema& schema) {
  const ColumnsRead read(query);
  std::set<std::string> distinct;
  // DuckDB gives a suffix to a name that differs from another only in case.
  const bool has_suffixes = !std::ranges::all_of(
      schema.fields, [&](const iceberg::Field& field) { return distinct.insert(to_lower(field.name)).second; });
  std::vector<int> columns;
  for (int i = 0; i < std::ssize(schema.fields); ++i) {
    if (has_suffixes || read.includes(schema.fields[i].name)) {
      columns.push_back(i);
    }
  }
  return columns;
}

}  // namespace floeline::sql
