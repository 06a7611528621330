#include "sql/analysis/clock_use.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {
namespace {

/// A column of a query that only notes the time, and that nothing within the query computes from.
struct TimeColumn {
  std::string name;
  /// What it is made from: one expression for each branch of a set operation.
  std::vector<const Json*> expressions;
  /// Its place counted from either end, unless a star lies on that side.
  std::optional<std::ptrdiff_t> from_start;
  std::optional<std::ptrdiff_t> from_end;
};

bool is_now(const Json* expression) { return present_time_type(*expression) == "TIMESTAMPTZ"; }

/// Whether the time can only be the expression's value, as in `coalesce(seen, now())`, and never decides it.
bool only_yields_time(const Json& expression) {
  if (is_constant(expression) || !contains(expression, reads_time)) {
    return true;
  }
  if (class_of(expression) == "CASE") {
    return only_yields_time(expression["else_expr"]) &&
           std::ranges::all_of(expression["case_checks"], [](const Json& check) {
             return !contains(check["when_expr"], reads_time) && only_yields_time(check["then_expr"]);
           });
  }
  return class_of(expression) == "CAST" ? only_yields_time(expression["child"])
                                        : type_of(expression) == "OPERATOR_COALESCE" &&
                                              std::ranges::all_of(expression["children"], only_yields_time);
}

bool expands(const Json& item) {
  return contains_directly(item, [](const Json& node) { return class_of(node) == "STAR" || is_unnest(node); });
}

bool is_plain_star(const Json& item) {
  return class_of(item) == "STAR" && !has(item, "columns") && !has(item, "rename_list") &&
         !has(item, "qualified_exclude_list");
}

/// Whether a star gives the column of that name, if there is one.
bool star_gives(const Json& star, const std::string& name) {
  const auto is_named = [&](const Json& entry) {
    return equals_ignoring_case(entry.is_string() ? entry.get<std::string>() : std::string(text_of(entry, "key")),
                                name);
  };
  return class_of(star) == "STAR" && std::ranges::none_of(member(star, "exclude_list"), is_named) &&
         std::ranges::none_of(member(star, "replace_list"), is_named);
}

/// The name that an item of a select list gives its column, or "" if DuckDB makes one up from an expression.
std::string name_of(const Json& item) {
  if (!text_of(item, "alias").empty()) {
    return std::string(text_of(item, "alias"));
  }
  if (class_of(item) == "COLUMN_REF") {
    return item["column_names"].back();
  }
  return class_of(item) == "FUNCTION" && !has(item, "children") && text_of(item, "schema").empty() ? call_name(item)
                                                                                                   : "";
}

/// The expressions of a query's own clauses, apart from those that only pass a column on, or group or sort by it.
std::vector<const Json*> computations_of(const Json& node) {
  std::vector<const Json*> found = {&member(node, "where_clause"), &member(node, "having"), &member(node, "qualify")};
  const auto add = [&](const Json& expression) {
    if (class_of(expression) != "COLUMN_REF") {
      found.push_back(is_plain_star(expression) ? &member(expression, "replace_list") : &expression);
    }
  };
  std::ranges::for_each(member(node, "select_list"), add);
  std::ranges::for_each(member(node, "group_expressions"), add);
  for (const Json& modifier : member(node, "modifiers")) {
    if (type_of(modifier) != "ORDER_MODIFIER") {
      found.push_back(&modifier);
    }
    for (const Json& order : member(modifier, "orders")) {
      add(order["expression"]);
    }
  }
  return found;
}

bool computes_with(const Json& node, const std::string& name) {
  return std::ranges::any_of(computations_of(node), [&](const Json* computation) {
    return contains(*computation, [&](const Json& part) {
      return !reads_time(part) && std::ranges::contains(column_path(part), to_lower(name));
    });
  });
}

/// Whether a SELECT may compute from a column of its FROM without naming it.
bool reads_whole_rows(const Json& select) {
  const std::string table = alias_of(select["from_table"]);
  const auto is_unnamed = [&](const Json& node) {
    const std::vector<std::string> path = column_path(node);
    return class_of(node) == "STAR" || class_of(node) == "POSITIONAL_REFERENCE" ||
           (!path.empty() && (path.back() == table || path.back().starts_with("unnamed_subquery")));
  };
  return std::ranges::any_of(computations_of(select), [&](const Json* part) { return contains(*part, is_unnamed); }) ||
         std::ranges::any_of(select["select_list"],
                             [&](const Json& item) { return class_of(item) == "COLUMN_REF" && is_unnamed(item); });
}

class TimeColumnFinder {
 public:
  TimeColumnFinder(const Json& statement, const TableNames& names, const std::set<std::string>& source_columns)
      : statement_(statement), names_(names), source_columns_(source_columns) {}

  [[nodiscard]] std::vector<TimeColumn> of(const Json& node) const {
    std::vector<TimeColumn> columns;
    if (type_of(node) == "SELECT_NODE" && member(node, "group_sets").size() <= 1) {
      columns = of_select(node);
    } else if (type_of(node) == "SET_OPERATION_NODE") {
      columns = of_set_operation(node);
    }
    std::erase_if(columns, [&](const TimeColumn& column) { return computes_with(node, column.name); });
    return columns;
  }

 private:
  [[nodiscard]] std::vector<TimeColumn> of_select(const Json& select) const {
    std::vector<TimeColumn> inner =
        reads_whole_rows(select) ? std::vector<TimeColumn>{} : of_table(select["from_table"]);
    std::erase_if(inner, [&](const TimeColumn& column) { return computes_with(select, column.name); });
    std::vector<TimeColumn> columns;
    const Json& items = select["select_list"];
    for (auto item = items.begin(); item != items.end(); ++item) {
      const auto add = [&](std::string name, std::vector<const Json*> expressions) {
        columns.push_back({.name = std::move(name), .expressions = std::move(expressions)});
        if (std::none_of(items.begin(), item + 1, expands)) {
          columns.back().from_start = item - items.begin();
        }
        if (std::none_of(item, items.end(), expands)) {
          columns.back().from_end = items.end() - item;
        }
      };
      const auto add_if_new = [&](const std::string& name, const Json& expression) {
        if (contains(expression, reads_time) && only_yields_time(expression) &&
            is_unambiguous(select, name, expression)) {
          add(name, {&expression});
        }
      };
      add_if_new(name_of(*item), *item);
      for (const Json& replaced : member(*item, "replace_list")) {
        add_if_new(std::string(text_of(replaced, "key")), replaced["value"]);
      }
      const std::vector<std::string> path = column_path(*item);
      for (const TimeColumn& column : inner) {
        if (star_gives(*item, column.name)) {
          add(column.name, column.expressions);
        } else if (!path.empty() && path.back() == to_lower(column.name)) {
          add(name_of(*item), column.expressions);
        }
      }
    }
    // A column that reaches the result twice is not followed.
    const std::vector<TimeColumn> all = columns;
    std::erase_if(columns, [&](const TimeColumn& column) {
      return std::ranges::count(all, column.expressions, &TimeColumn::expressions) > 1 || is_copied(select, column);
    });
    return columns;
  }

  /// Whether another item takes its value by its alias, or has its name.
  static bool is_copied(const Json& select, const TimeColumn& column) {
    const std::string name = to_lower(column.name);
    return std::ranges::count_if(select["select_list"], [&](const Json& item) {
             return to_lower(name_of(item)) == name ||
                    (!reads_time(item) && std::ranges::contains(column_path(item), name));
           }) > 1;
  }

  /// If a star beside it gives a column of the same name, the name means that one.
  [[nodiscard]] bool is_unambiguous(const Json& select, const std::string& name, const Json& expression) const {
    const auto gives_name = [&](const Json& node) {
      return &node != &expression && equals_ignoring_case(text_of(node, "alias"), name);
    };
    const auto defines_name = [&](const Json& node) { return contains(member(node, "cte_map"), gives_name); };
    const bool has_star =
        std::ranges::any_of(select["select_list"], [&](const Json& item) { return star_gives(item, name); });
    return !name.empty() &&
           !(has_star && (source_columns_.contains(to_lower(name)) || contains(select["from_table"], gives_name) ||
                          contains(statement_, defines_name)));
  }

  /// A join could pad the column with NULL, and a second reader of a CTE could compute from it.
  [[nodiscard]] std::vector<TimeColumn> of_table(const Json& table) const {
    const Json* cte = names_.cte_of(table);
    if (has(table, "column_name_alias") || (cte == nullptr && type_of(table) != "SUBQUERY")) {
      return {};
    }
    if (cte == nullptr) {
      return of(table["subquery"]["node"]);
    }
    const bool is_shared =
        contains(statement_, [&](const Json& other) { return &other != &table && names_.cte_of(other) == cte; });
    return is_shared || has(*cte, "aliases") ? std::vector<TimeColumn>{} : of((*cte)["query"]["node"]);
  }

  [[nodiscard]] std::vector<TimeColumn> of_set_operation(const Json& node) const {
    const bool by_name = text_of(node, "setop_type") == "UNION_BY_NAME";
    const bool compares_rows = !text_of(node, "setop_type").starts_with("UNION") || !has(node, "setop_all");
    const std::vector<TimeColumn> right = of(member(node, "right"));
    std::vector<TimeColumn> columns;
    for (TimeColumn& left : of(member(node, "left"))) {
      const auto other = std::ranges::find_if(right, [&](const TimeColumn& column) {
        return by_name ? equals_ignoring_case(column.name, left.name)
                       : (left.from_start && left.from_start == column.from_start) ||
                             (left.from_end && left.from_end == column.from_end);
      });
      if (other == right.end()) {
        continue;
      }
      left.expressions.append_range(other->expressions);
      if (by_name) {
        left.from_end.reset();
      }
      if (!compares_rows || std::ranges::all_of(left.expressions, is_now)) {
        columns.push_back(std::move(left));
      }
    }
    return columns;
  }

  const Json& statement_;
  const TableNames& names_;
  const std::set<std::string>& source_columns_;
};

}  // namespace

std::vector<ClockUse> find_clock_uses(const Json& statement, const TableNames& names,
                                      const std::set<std::string>& source_columns) {
  if (!contains(statement, reads_time)) {
    return {};
  }
  const std::vector<TimeColumn> columns = TimeColumnFinder(statement, names, source_columns).of(statement["node"]);
  std::set<const Json*> cast_to_date;
  std::vector<ClockUse> uses;
  walk(statement, [&](const Json& node) {
    if (text_of(member(node, "cast_type"), "id") == "DATE" && is_now(&member(node, "child"))) {
      cast_to_date.insert(&node["child"]);
    }
    if (!reads_time(node)) {
      return true;
    }
    ClockUse& use = uses.emplace_back(call_name(node));
    use.reads_date_only = present_time_type(node) == "DATE" || cast_to_date.contains(&node);
    for (const TimeColumn& column : columns) {
      for (const Json* expression : column.expressions) {
        if (contains(*expression, [&](const Json& part) { return &part == &node; })) {
          use.column = column.name;
          use.is_whole_column = std::ranges::all_of(column.expressions, is_now);
        }
      }
    }
    return true;
  });
  return uses;
}

}  // namespace floeline::sql
