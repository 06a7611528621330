#include "deltas/binding/resolver.h"

#include <algorithm>

#include "base/text.h"
#include "deltas/binding/aggregation.h"
#include "deltas/binding/joins.h"
#include "deltas/operators/select.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

using sql::class_of;
using sql::member;
using sql::text_of;
using sql::type_of;

bool is_subquery(const Json& node) { return class_of(node) == "SUBQUERY"; }

bool is_in(const Json& node) {
  return text_of(node, "subquery_type") == "ANY" && text_of(node, "comparison_type") == "COMPARE_EQUAL";
}

Purpose purpose_of(const Json& subquery) {
  const std::string_view type = text_of(subquery, "subquery_type");
  if (type == "SCALAR") {
    return Purpose::Value;
  }
  return type == "EXISTS" ? Purpose::Existence : Purpose::Membership;
}

std::string_view operator_of(const Json& subquery) {
  static const std::map<std::string_view, std::string_view> operators = {
      {"COMPARE_EQUAL", "="},       {"COMPARE_NOTEQUAL", "<>"},          {"COMPARE_LESSTHAN", "<"},
      {"COMPARE_GREATERTHAN", ">"}, {"COMPARE_LESSTHANOREQUALTO", "<="}, {"COMPARE_GREATERTHANOREQUALTO", ">="}};
  const auto found = operators.find(text_of(subquery, "comparison_type"));
  if (found == operators.end()) {
    refuse("a subquery is compared in an unusual way");
  }
  return found->second;
}

/// `->` also extracts from JSON.
bool is_lambda(const Json& call, std::size_t place) {
  const std::string_view name = text_of(call, "function_name");
  const bool takes_lambda = name.starts_with("list_") || name.starts_with("array_") || name == "apply" ||
                            name == "filter" || name == "reduce";
  return class_of(call["children"][place]) == "LAMBDA" && takes_lambda && place > 0;
}

/// These take the names of what they make from the columns that they are given.
void spell_out_member_names(Json& call) {
  constexpr std::array kNaming = {"struct_pack", "struct_insert", "struct_update", "union_value"};
  const std::string_view name = text_of(call, "function_name");
  if (name == "alias") {
    refuse("it calls alias()");
  }
  if (!std::ranges::contains(kNaming, name)) {
    return;
  }
  Json& arguments = call["children"];
  for (std::size_t i = name == "struct_insert" || name == "struct_update" ? 1 : 0; i < arguments.size(); ++i) {
    if (!arguments[i].contains("alias") && class_of(arguments[i]) == "COLUMN_REF") {
      arguments[i]["alias"] = arguments[i]["column_names"].back();
    }
  }
}

}  // namespace

bool has_subquery(const Json& expression) { return sql::contains(expression, is_subquery); }

Json Resolver::resolve(Json expression, const Names& names, const Aliases& aliases) {
  resolve_in_place(expression, names, aliases);
  return without_alias(std::move(expression));
}

void Resolver::resolve_in_place(Json& expression, const Names& names, const Aliases& aliases) {
  visit_expressions(expression, [&](Json& node) {
    const std::string_view kind = class_of(node);
    if (kind == "STAR" || kind == "POSITIONAL_REFERENCE" || kind == "COLLATE") {
      refuse("it has a *, a column's position or a collation in an expression");
    }
    if (kind == "COLUMN_REF") {
      replace_node(node, resolve_column(node, names, aliases));
    } else if (kind == "FUNCTION") {
      resolve_call(node, names, aliases);
    } else if (kind == "SUBQUERY") {
      Correlated bound = binder_.bind_correlated(node["subquery"]["node"], &names, purpose_of(node));
      node.erase("subquery");
      resolve_in_place(node["child"], names, aliases);
      node["number"] = subqueries_.size();
      subqueries_.push_back(std::move(bound));
    } else {
      return true;
    }
    return false;
  });
}

void Resolver::resolve_call(Json& call, const Names& names, const Aliases& aliases) {
  const Aliases inner{.find = aliases.find, .shadows = sql::is_aggregate(call) ? nullptr : aliases.shadows};
  spell_out_member_names(call);
  for (std::size_t i = 0; i < member(call, "children").size(); ++i) {
    Json& argument = call["children"][i];
    if (!is_lambda(call, i)) {
      resolve_in_place(argument, names, inner);
      continue;
    }
    const std::size_t outer_count = parameters_.size();
    sql::walk(argument["lhs"], [&](const Json& node) {
      parameters_.append_range(sql::column_path(node));
      return true;
    });
    if (std::ranges::any_of(parameters_, [](const std::string& name) { return name.starts_with("_c"); })) {
      refuse("a lambda's parameter starts with _c, as the operators' own names do");
    }
    resolve_in_place(argument["expr"], names, inner);
    parameters_.resize(outer_count);
  }
  resolve_in_place(call["filter"], names, inner);
  resolve_in_place(call["order_bys"], names, inner);
}

Json Resolver::resolve_column(const Json& reference, const Names& names, const Aliases& aliases) const {
  const std::vector<std::string> path = sql::column_path(reference);
  if (std::ranges::contains(parameters_, path[0])) {
    return reference;
  }
  const std::optional<Json> column = names.resolve(reference);
  if (path.size() == 1 && aliases.find && (!column || (aliases.shadows && aliases.shadows(*column)))) {
    if (std::optional<Json> item = aliases.find(path[0])) {
      return *item;
    }
  }
  if (column) {
    return *column;
  }
  for (const Names* outer = names.outer; outer != nullptr; outer = outer->outer) {
    if (std::optional<Json> found = outer->resolve(reference)) {
      return *found;
    }
  }
  if (!sql::reads_time(reference)) {
    refuse(fmt::format("it is not plain which column {} is", printable(join(path, "."))));
  }
  return reference;
}

ColumnSet Resolver::columns_read_by(const Json& expression) const {
  ColumnSet columns = builder_.columns_in(expression);
  sql::walk(expression, [&](const Json& node) {
    if (is_subquery(node)) {
      const Correlated& subquery = subquery_at(node);
      for (const Column& column :
           builder_.columns_in(Json::array({subquery.conditions, subquery.value.value_or(Json())}))) {
        if (!std::ranges::contains(subquery.query.rows->columns, column)) {
          columns.insert(column);
        }
      }
    }
    return true;
  });
  return columns;
}

bool Resolver::has_residual(const Json& expression) const {
  return sql::contains(expression,
                       [&](const Json& node) { return is_subquery(node) && subquery_at(node).has_residual; });
}

/// For IN: its own conditions, and that its row equals the value or the row on the left.
std::vector<Json> Resolver::conditions_with_member(const Json& node) const {
  const Correlated& subquery = subquery_at(node);
  const Columns& columns = subquery.query.columns;
  const Json& sought = node["child"];
  if (columns.size() > 1 &&
      (text_of(sought, "function_name") != "row" || sought["children"].size() != columns.size())) {
    refuse("a subquery's rows are compared with a struct");
  }
  std::vector<Json> conditions = subquery.conditions;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    conditions.push_back(comparison("COMPARE_EQUAL", columns.size() > 1 ? sought["children"][i] : sought,
                                    Builder::reference_to(columns[i])));
  }
  return conditions;
}

void Resolver::filter(OperatorPtr& rows, Json condition) {
  const bool is_negated = type_of(condition) == "OPERATOR_NOT";
  Json& test = is_negated ? condition["children"][0] : condition;
  if (text_of(test, "subquery_type") == "EXISTS") {
    const Correlated& subquery = subquery_at(test);
    rows = dependent_join(builder_, is_negated ? JoinKind::Anti : JoinKind::Semi, rows, subquery.query.rows,
                          subquery.conditions);
  } else if (is_in(test) && !is_negated && subquery_at(test).query.columns.size() == 1) {
    join_subqueries(rows, test["child"]);
    rows = dependent_join(builder_, JoinKind::Semi, rows, subquery_at(test).query.rows, conditions_with_member(test));
  } else {
    join_subqueries(rows, condition);
    rows = inner_join(builder_, {rows}, std::vector<Json>(1, condition));
  }
}

void Resolver::join_subqueries(OperatorPtr& rows, Json& expression) {
  sql::rewrite(expression, [&](Json& node) {
    if (is_subquery(node)) {
      replace_node(node, join_subquery(rows, node));
    }
  });
}

Json Resolver::join_subquery(OperatorPtr& rows, const Json& node) {
  Correlated subquery = subquery_at(node);
  BoundQuery& query = subquery.query;
  if (purpose_of(node) == Purpose::Existence) {
    return Builder::reference_to(mark_matches(builder_, rows, query.rows, subquery.conditions));
  }
  if (subquery.aggregate) {
    const Output value = builder_.typed({*subquery.aggregate})[0];
    add_subquery(builder_, {value.column, compose("(SELECT {}", value.value)}, rows, query.rows, subquery.conditions);
    return Builder::reference_to(value.column);
  }
  if (subquery.value) {
    if (!is_within({query.rows->columns.begin(), query.rows->columns.end()}, rows->columns)) {
      rows = dependent_join(builder_, JoinKind::Left, rows, query.rows, subquery.conditions);
    }
    return *subquery.value;
  }
  if (query.columns.size() != 1) {
    refuse("a subquery gives several columns");
  }
  if (purpose_of(node) == Purpose::Membership) {
    return Builder::reference_to(join_membership(rows, node));
  }
  const Column value = builder_.new_column_like(query.columns[0]);
  add_subquery(builder_, {value, compose("(SELECT {}", query.columns[0])}, rows, query.rows, subquery.conditions);
  return Builder::reference_to(value);
}

Column Resolver::join_membership(OperatorPtr& rows, const Json& node) {
  const Correlated& subquery = subquery_at(node);
  const Column& value = subquery.query.columns[0];
  const Column sought = builder_.compute(rows, std::vector<Json>(1, node["child"]))[0];
  if (!is_in(node) || !subquery.conditions.empty() || !sought.is_exact) {
    const Column result = builder_.new_column("BOOLEAN", /*is_exact=*/true);
    add_subquery(builder_, {result, compose("{} {} ANY (SELECT {}", sought, operator_of(node), value)}, rows,
                 subquery.query.rows, subquery.conditions);
    return result;
  }
  // Without a match, the answer depends only on whether there are any values and whether one is NULL. Those seldom
  // change, so the other rows seldom need another look.
  const OperatorPtr values = distinct(builder_, subquery.query.rows, {value});
  const Column is_found = mark_matches(
      builder_, rows, values,
      std::vector<Json>(1, comparison("COMPARE_EQUAL", Builder::reference_to(sought), Builder::reference_to(value))));
  const Aggregated counts = count_by(builder_, values, {}, {value});
  const Column is_empty = builder_.new_column_like(is_found);
  const Column has_null = builder_.new_column_like(is_found);
  const OperatorPtr facts = make_select({counts.rows}, {},
                                        {{is_empty, compose("{} = 0", counts.values[0])},
                                         {has_null, compose("{} > {}", counts.values[0], counts.values[1])}});
  rows = make_dependent_join(JoinKind::Left, rows, facts, {});
  return builder_.compute_one(
      rows, compose("CASE WHEN {} THEN TRUE WHEN {} THEN FALSE WHEN {} OR {} IS NULL THEN NULL ELSE FALSE END",
                    is_found, is_empty, has_null, sought));
}

}  // namespace floeline::deltas
