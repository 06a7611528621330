#include "deltas/binding/ties.h"

#include <algorithm>

#include "deltas/binding/binder.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

using sql::member;
using sql::text_of;
using sql::type_of;

Json ascending(Json expression) {
  return {{"type", "ORDER_DEFAULT"}, {"null_order", "ORDER_DEFAULT"}, {"expression", std::move(expression)}};
}

bool takes_any_row(const Json& node) {
  constexpr std::array kNames = {"any_value", "arbitrary", "first", "last"};
  return sql::class_of(node) == "FUNCTION" && std::ranges::contains(kNames, text_of(node, "function_name")) &&
         !sql::has(member(node, "order_bys"), "orders") && !sql::has(node, "distinct") &&
         !sql::contains(
             node, [](const Json& part) { return sql::class_of(part) == "STAR" || sql::class_of(part) == "SUBQUERY"; });
}

/// Calls `visit` for those of one SELECT, and not of its subqueries.
void for_each_call(Json& select, const std::function<void(Json&)>& visit) {
  for (const char* clause : {"select_list", "having", "qualify", "modifiers"}) {
    visit_expressions(select[clause], [&](Json& node) {
      if (takes_any_row(node)) {
        visit(node);
      }
      return sql::class_of(node) != "SUBQUERY";
    });
  }
}

}  // namespace

bool choose_among_values(Json& root) {
  const auto is_ordered_subquery = [&](const Json& node) {
    return &node != &root && !modifier_of(node, "ORDER_MODIFIER").is_null();
  };
  if (!sql::contains(root, takes_any_row) || sql::contains(root, is_ordered_subquery)) {
    return false;
  }
  sql::rewrite(root, [](Json& select) {
    if (type_of(select) != "SELECT_NODE") {
      return;
    }
    // People count on first(a) and first(b) being of one row.
    Json orders = Json::array();
    for_each_call(select, [&](Json& call) {
      if (call["function_name"] == "any_value") {
        call["function_name"] = "min";
      } else if (!sql::class_of(call["children"][0]).starts_with("CONSTANT")) {
        orders.push_back(ascending(call["children"][0]));
      }
    });
    for_each_call(select, [&](Json& call) { call["order_bys"] = {{"type", "ORDER_MODIFIER"}, {"orders", orders}}; });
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

void order_by_all_columns(Json& root, const std::map<int, std::size_t>& column_counts) {
  sql::rewrite(root, [&](Json& node) {
    const auto found = column_counts.find(node.value("number", 0));
    node.erase("number");
    node.erase("is_column");
    if (found == column_counts.end()) {
      return;
    }
    Json& modifiers = node["modifiers"];
    auto order = std::ranges::find(modifiers, "ORDER_MODIFIER", type_of);
    if (order == modifiers.end()) {
      order = modifiers.insert(std::ranges::find(modifiers, "LIMIT_MODIFIER", type_of),
                               Json{{"type", "ORDER_MODIFIER"}, {"orders", Json::array()}});
    }
    Json& orders = (*order)["orders"];
    if (orders.empty() || sql::class_of(orders[0]["expression"]) != "STAR") {
      for (std::size_t place = 1; place <= found->second; ++place) {
        orders.push_back(ascending(sql::integer_constant(static_cast<int>(place))));
      }
    }
  });
}

}  // namespace floeline::deltas
