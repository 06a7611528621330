#include "deltas/binding/builder.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "deltas/operators/select.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {

using sql::class_of;
using sql::member;
using sql::type_of;

Column Builder::new_column(std::string type, bool is_exact) {
  return columns_.emplace_back(static_cast<int>(columns_.size()) + 1, std::move(type), is_exact);
}

Columns Builder::new_columns_of(const std::string& select, std::vector<std::string>* names) {
  Columns columns;
  for (sql::BoundColumn& bound : session_.bound_columns(select)) {
    columns.push_back(new_column(std::move(bound.type), !bound.exact_type.empty()));
    if (names != nullptr) {
      names->push_back(std::move(bound.name));
    }
  }
  return columns;
}

Json Builder::reference_to(const Column& column) {
  return {{"class", "COLUMN_REF"}, {"type", "COLUMN_REF"}, {"column_names", Json::array({column.name()})}};
}

std::optional<Column> Builder::column_named(const Json& reference) const {
  const std::vector<std::string> path = sql::column_path(reference);
  const auto id = !path.empty() && path[0].starts_with("_c") ? parse_integer(path[0].substr(2)) : std::nullopt;
  return id && *id >= 1 && *id <= std::ssize(columns_) ? std::optional(columns_[*id - 1]) : std::nullopt;
}

std::optional<Column> Builder::column_in(const Json& tree) const {
  return member(tree, "column_names").size() == 1 ? column_named(tree) : std::nullopt;
}

ColumnSet Builder::columns_in(const Json& tree) const {
  ColumnSet columns;
  sql::walk(tree, [&](const Json& node) {
    if (const std::optional<Column> column = column_named(node)) {
      columns.insert(*column);
    }
    return true;
  });
  return columns;
}

/// All but its SQL.
Expression Builder::describe(const Json& tree) const {
  if (sql::contains(tree, [](const Json& node) { return class_of(node) == "SUBQUERY"; })) {
    refuse("a subquery is in the condition of an outer join");
  }
  Expression expression{.columns = columns_in(tree),
                        .unnests = sql::contains(tree, sql::is_unnest),
                        .tree = std::make_shared<const Json>(tree)};
  if (type_of(tree) == "COMPARE_EQUAL" || type_of(tree) == "COMPARE_NOT_DISTINCT_FROM") {
    const std::optional<Column> left = column_in(tree["left"]);
    const std::optional<Column> right = column_in(tree["right"]);
    if (left && right && left->compares_like(*right)) {
      expression.match = {*left, *right, type_of(tree) != "COMPARE_EQUAL"};
    }
  }
  return expression;
}

std::vector<Expression> Builder::print(const std::vector<Json>& trees) {
  std::vector<Expression> expressions;
  std::vector<Json> unprinted;
  for (const Json& tree : trees) {
    const std::optional<Column> column = column_in(tree);
    Expression& expression = expressions.emplace_back(column ? expression_of(*column) : describe(tree));
    if (expression.match) {
      expression.sql = expression_of(*expression.match).sql;
    } else if (!column) {
      unprinted.push_back(without_alias(tree));
    }
  }
  if (unprinted.empty()) {
    return expressions;
  }
  const std::optional<std::vector<std::string>> texts = sql::expressions_to_sql(session_, unprinted);
  if (!texts) {
    refuse("DuckDB cannot print one of its expressions without changing it");
  }
  for (auto text = texts->begin(); Expression& expression : expressions) {
    expression.sql = expression.sql.empty() ? *text++ : expression.sql;
  }
  return expressions;
}

std::vector<Output> Builder::typed(std::vector<Expression> expressions) {
  if (expressions.empty()) {
    return {};
  }
  ColumnSet read;
  std::vector<std::string> items;
  for (const Expression& expression : expressions) {
    read.insert_range(expression.columns);
    items.push_back(expression.sql);
  }
  std::vector<Output> nulls;
  for (const Column& column : read) {
    nulls.push_back({column, null_like(column)});
  }
  // DuckDB reports a bare NULL as an integer.
  Columns columns = new_columns_of(fmt::format("SELECT {} FROM (SELECT {})", join(items), select_list(nulls)));
  if (columns.size() != expressions.size()) {
    refuse("one expression gives several columns");
  }
  std::vector<Output> outputs;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    outputs.push_back({items[i] == "NULL" ? new_column(std::string(kNullType), /*is_exact=*/false) : columns[i],
                       std::move(expressions[i])});
  }
  return outputs;
}

Columns Builder::compute(OperatorPtr& rows, const std::vector<Expression>& expressions) {
  std::vector<Expression> fresh;
  for (const Expression& expression : expressions) {
    require_within(expression.columns, rows->columns);
    if (!expression.column && !std::ranges::contains(fresh, expression.sql, &Expression::sql)) {
      fresh.push_back(expression);
    }
  }
  const std::vector<Output> outputs = typed(std::move(fresh));
  add_outputs(rows, outputs);
  Columns columns;
  for (const Expression& expression : expressions) {
    const auto computed = std::ranges::find(outputs, expression.sql, [](const Output& one) { return one.value.sql; });
    columns.push_back(expression.column ? *expression.column : computed->column);
  }
  return columns;
}

void Builder::add_outputs(OperatorPtr& rows, const std::vector<Output>& outputs) {
  if (!outputs.empty()) {
    std::vector<Output> all = passing_on(rows->columns);
    all.append_range(outputs);
    rows = make_select({rows}, {}, std::move(all));
  }
}

void replace_node(Json& node, Json replacement) {
  replacement.erase("alias");
  if (node.contains("alias")) {
    replacement["alias"] = node["alias"];
  }
  node = std::move(replacement);
}

void visit_expressions(Json& tree, const std::function<bool(Json&)>& visit) {
  if (tree.is_structured() && (class_of(tree).empty() || visit(tree))) {
    for (Json& child : tree) {
      visit_expressions(child, visit);
    }
  }
}

Json without_alias(Json node) {
  if (node.is_object()) {
    node.erase("alias");
  }
  return node;
}

Json comparison(std::string_view type, Json left, Json right) {
  return {{"class", "COMPARISON"}, {"type", type}, {"left", std::move(left)}, {"right", std::move(right)}};
}

}  // namespace floeline::deltas
