#include "deltas/binding/set_operation.h"

#include <algorithm>

#include "base/text.h"
#include "deltas/binding/aggregation.h"
#include "deltas/binding/select_list.h"
#include "deltas/operators/select.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

using sql::has;
using sql::text_of;

/// DuckDB gives a chain of unions one set of types, and not one for each link.
void collect_branches(const Json& operation, const Json& node, std::vector<const Json*>& branches) {
  const bool is_link = text_of(node, "setop_type") == "UNION" && text_of(operation, "setop_type") == "UNION" &&
                       has(node, "setop_all") == has(operation, "setop_all") && !has(node, "modifiers") &&
                       !has(sql::member(node, "cte_map"), "map");
  if (&node != &operation && !is_link) {
    branches.push_back(&node);
    return;
  }
  collect_branches(operation, node["left"], branches);
  collect_branches(operation, node["right"], branches);
}

Columns common_columns(Builder& builder, const std::vector<BoundQuery>& branches) {
  std::vector<std::string> selects;
  for (const BoundQuery& branch : branches) {
    std::vector<std::string> nulls;
    for (const Column& column : branch.columns) {
      nulls.push_back(null_like(column).sql);
    }
    selects.push_back("SELECT " + join(nulls));
  }
  Columns columns = builder.new_columns_of(join(selects, " UNION ALL "));
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (std::ranges::all_of(branches, [&](const BoundQuery& branch) { return branch.columns[i].type == kNullType; })) {
      columns[i] = builder.new_column_like(branches[0].columns[i]);
    }
  }
  return columns;
}

/// `sides` has a column for each branch, or none. It is NULL in the rows of the other branches.
OperatorPtr unite(const std::vector<BoundQuery>& branches, const Columns& columns, const Columns& sides) {
  std::vector<OperatorPtr> inputs;
  for (const BoundQuery& branch : branches) {
    std::vector<Output> outputs;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const Column& own = branch.columns[i];
      Expression value =
          own.type == columns[i].type ? expression_of(own) : compose("CAST({} AS {})", own, columns[i].type);
      value.column = own.compares_like(columns[i]) ? std::optional(own) : std::nullopt;
      outputs.push_back({columns[i], std::move(value)});
    }
    for (std::size_t i = 0; i < sides.size(); ++i) {
      outputs.push_back({sides[i], i == inputs.size() ? Expression{.sql = "TRUE"} : null_like(sides[i])});
    }
    inputs.push_back(make_select({branch.rows}, {}, std::move(outputs)));
  }
  return make_union_all(std::move(inputs), concatenate(columns, sides));
}

OperatorPtr compare_sides(Builder& builder, const Json& node, const std::vector<BoundQuery>& branches,
                          const Columns& columns) {
  const Columns sides = {builder.new_column("BOOLEAN", /*is_exact=*/true),
                         builder.new_column("BOOLEAN", /*is_exact=*/true)};
  const Aggregated counted = count_by(builder, unite(branches, columns, sides), columns, sides);
  const Column& left = counted.values[1];
  const Column& right = counted.values[2];
  const bool intersects = text_of(node, "setop_type") == "INTERSECT";
  std::vector<Output> outputs = passing_on(columns);
  if (!has(node, "setop_all")) {
    return make_select({counted.rows}, {compose("{} > 0 AND {} {} 0", left, right, intersects ? ">" : "=")}, outputs);
  }
  Expression copies = intersects ? compose("unnest(range(least({}, {})))", left, right)
                                 : compose("unnest(range({} - {}))", left, right);
  copies.unnests = true;
  outputs.push_back({builder.new_column_like(left), copies});
  return make_select({counted.rows}, {}, outputs);
}

Expression order_of(const Json& node, const BoundQuery& query) {
  std::vector<Expression> keys;
  for (const Json& order : sql::member(modifier_of(node, "ORDER_MODIFIER"), "orders")) {
    const std::vector<std::size_t> places = places_ordered_by(order["expression"], query.names);
    if (places.empty()) {
      refuse("a set operation is ordered by something other than its columns");
    }
    for (const std::size_t place : places) {
      keys.push_back(sort_key(query.columns[place], order));
    }
  }
  return total_order(keys, query.columns);
}

}  // namespace

BoundQuery bind_set_operation(Binder& binder, const Json& node, const Names* outer) {
  const std::string_view type = text_of(node, "setop_type");
  if (type == "UNION_BY_NAME") {
    refuse("it has UNION BY NAME");
  }
  std::vector<const Json*> nodes;
  collect_branches(node, node, nodes);
  std::vector<BoundQuery> branches;
  for (const Json* branch : nodes) {
    branches.push_back(binder.bind(*branch, outer));
  }
  const bool is_ordered = !modifier_of(node, "ORDER_MODIFIER").is_null();
  const bool keeps_order = type == "UNION" && has(node, "setop_all");
  BoundQuery query{.columns = common_columns(binder.builder, branches),
                   .names = branches[0].names,
                   .is_ordered = is_ordered || keeps_order};
  if (type != "UNION") {
    query.rows = compare_sides(binder.builder, node, branches, query.columns);
  } else {
    query.rows = unite(branches, query.columns, {});
    query.rows = has(node, "setop_all") ? query.rows : distinct(binder.builder, query.rows, query.columns);
  }
  if (!modifier_of(node, "LIMIT_MODIFIER").is_null()) {
    if (keeps_order && !is_ordered) {
      refuse("its LIMIT relies on the order in which rows come");
    }
    binder.limit(query, node, order_of(node, query));
  }
  return query;
}

}  // namespace floeline::deltas
