#include "deltas/binding/ties.h"

#include <algorithm>
#include <ranges>

#include "deltas/binding/binder.h"
#include "deltas/binding/picks.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

using sql::class_of;
using sql::has;
using sql::member;
using sql::text_of;
using sql::type_of;

Json ascending(Json expression) {
  return {{"type", "ORDER_DEFAULT"}, {"null_order", "ORDER_DEFAULT"}, {"expression", std::move(expression)}};
}

bool takes_one_row(const Json& node) {
  const bool is_mode = text_of(node, "function_name") == "mode" && member(node, "children").size() == 1;
  return class_of(node) == "FUNCTION" && (is_mode || find_pick(node) != nullptr) && !has(node, "distinct") &&
         !sql::contains(node,
                        [](const Json& part) { return class_of(part) == "STAR" || class_of(part) == "SUBQUERY"; });
}

/// Calls `visit` for those of one SELECT, and not of its subqueries.
void for_each_expression(Json& select, const std::function<void(Json&)>& visit) {
  for (const char* clause : {"select_list", "having", "qualify", "modifiers"}) {
    if (select.contains(clause)) {
      visit_expressions(select[clause], [&](Json& node) {
        visit(node);
        return class_of(node) != "SUBQUERY";
      });
    }
  }
}

bool depends_on_order(const Json& call) {
  constexpr std::array kNames = {
      "any_value", "arbitrary", "array_agg",  "first",     "first_value", "group_concat", "json_group_array",
      "lag",       "last",      "last_value", "lead",      "list",        "listagg",      "json_group_object",
      "nth_value", "ntile",     "row_number", "string_agg"};
  return text_of(call, "start").ends_with("_ROWS") || text_of(call, "end").ends_with("_ROWS") ||
         std::ranges::contains(kNames, text_of(call, "function_name"));
}

bool gives_rows_in_order(const Json& node) {
  return !modifier_of(node, "ORDER_MODIFIER").is_null() || sql::is_unnest(node) || has(node, "setop_all") ||
         type_of(node) == "EXPRESSION_LIST";
}

void order_by_result_columns(Json& node, std::size_t count) {
  Json& modifiers = node["modifiers"];
  auto order = std::ranges::find(modifiers, "ORDER_MODIFIER", type_of);
  if (order == modifiers.end()) {
    order = modifiers.insert(std::ranges::find(modifiers, "LIMIT_MODIFIER", type_of),
                             Json{{"type", "ORDER_MODIFIER"}, {"orders", Json::array()}});
  }
  Json& orders = (*order)["orders"];
  if (orders.empty() || class_of(orders[0]["expression"]) != "STAR") {
    for (std::size_t place = 1; place <= count; ++place) {
      orders.push_back(ascending(sql::integer_constant(static_cast<int>(place))));
    }
  }
}

}  // namespace

bool follows_row_order(const Json& call) {
  const bool has_own_order = has(member(call, "order_bys"), "orders") || has(call, "orders") || has(call, "arg_orders");
  return !has_own_order && depends_on_order(call);
}

bool takes_tie_breakers(const Json& window) {
  constexpr std::array kWithoutFrame = {"WINDOW_ROW_NUMBER", "WINDOW_NTILE", "WINDOW_LAG", "WINDOW_LEAD"};
  constexpr std::array kWithFrame = {"WINDOW_AGGREGATE", "WINDOW_FIRST_VALUE", "WINDOW_LAST_VALUE", "WINDOW_NTH_VALUE"};
  const std::string_view type = type_of(window);
  // A RANGE takes in all of a row's ties, so it would shrink. That cannot change its first value.
  const auto ignores_ties = [&](const char* bound) {
    return text_of(window, bound).starts_with("UNBOUNDED") || text_of(window, bound).ends_with("_ROWS");
  };
  const bool keeps_first_value =
      type == "WINDOW_FIRST_VALUE" && text_of(window, "end") == "CURRENT_ROW_RANGE" && !has(window, "ignore_nulls");
  const bool keeps_frame = std::ranges::contains(kWithFrame, type) && !has(window, "exclude_clause") &&
                           ignores_ties("start") && (ignores_ties("end") || keeps_first_value);
  const bool has_order = has(window, "orders") || (type == "WINDOW_ROW_NUMBER" && has(window, "partitions"));
  return has_order && !has(window, "arg_orders") && depends_on_order(window) &&
         (keeps_frame || std::ranges::contains(kWithoutFrame, type));
}

void add_tie_breaker(Json& window, Json expression) { window["orders"].push_back(ascending(std::move(expression))); }

bool choose_among_values(Json& root) {
  const bool has_order =
      sql::contains(root, [&](const Json& node) { return &node != &root && gives_rows_in_order(node); });
  const auto is_chosen = [&](const Json& node) {
    return takes_one_row(node) && !(has_order && follows_row_order(node));
  };
  if (!sql::contains(root, is_chosen)) {
    return false;
  }
  sql::rewrite(root, [&](Json& select) {
    if (type_of(select) != "SELECT_NODE") {
      return;
    }
    // People count on first(a) and first(b) being of one row. A hash of both keeps what is stored for each short.
    Json hash = {{"class", "FUNCTION"},
                 {"type", "FUNCTION"},
                 {"function_name", "hash"},
                 {"order_bys", {{"type", "ORDER_MODIFIER"}}}};
    std::vector<Json*> calls;
    for_each_expression(select, [&](Json& call) {
      if (!is_chosen(call)) {
        return;
      }
      if (call["function_name"] == "any_value" && follows_row_order(call)) {
        call["function_name"] = "min";
      } else {
        hash["children"].push_back(without_alias(call["children"][0]));
        calls.push_back(&call);
      }
    });
    for (Json* call : calls) {
      (*call)["order_bys"]["orders"].push_back(ascending(hash));
    }
  });
  return true;
}

void number_nodes(Json& root) {
  int count = 0;
  sql::rewrite(root, [&](Json& node) {
    if (type_of(node).ends_with("_NODE")) {
      node["number"] = ++count;
    }
  });
}

std::map<Column, Json> spell_columns(const Names& names, const std::vector<Json>& trees, const Columns& values) {
  std::map<std::string, Json> paths;
  std::map<Column, Json> spellings;
  for (const Names::Entry& entry : names.entries) {
    if (!entry.name.empty()) {
      const Json path = entry.table.empty() ? Json::array({entry.name}) : Json::array({entry.table, entry.name});
      paths.emplace(entry.column.name(), path);
      spellings.emplace(entry.column, Builder::reference_to(entry.column));
    }
  }
  for (const auto& [tree, value] : std::views::zip(trees, values)) {
    if (!sql::contains(tree, [](const Json& node) { return class_of(node) == "SUBQUERY"; })) {
      spellings.emplace(value, tree);
    }
  }
  for (Json& spelling : spellings | std::views::values) {
    sql::rewrite(spelling, [&](Json& node) {
      const std::vector<std::string> path = sql::column_path(node);
      if (const auto found = path.empty() ? paths.end() : paths.find(path[0]); found != paths.end()) {
        Json& parts = node["column_names"];
        parts.insert(parts.erase(parts.begin()), found->second.begin(), found->second.end());
      }
    });
  }
  return spellings;
}

void break_ties(Json& root, const std::map<int, TieBreakers>& ties) {
  sql::rewrite(root, [&](Json& node) {
    const auto found = ties.find(node.value("number", 0));
    node.erase("number");
    node.erase("is_column");
    if (found == ties.end()) {
      return;
    }
    const TieBreakers& breakers = found->second;
    if (breakers.columns > 0) {
      order_by_result_columns(node, breakers.columns);
    }
    // Each of the others is worked out from what the window partitions or orders by.
    for (const Column& column : breakers.window ? breakers.window->tie_breakers() : Columns()) {
      for_each_expression(node, [&](Json& window) {
        if (takes_tie_breakers(window) && breakers.spellings.contains(column)) {
          add_tie_breaker(window, breakers.spellings.at(column));
        }
      });
    }
  });
}

}  // namespace floeline::deltas
