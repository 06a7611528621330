#include "deltas/binding/joins.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "deltas/binding/aggregation.h"
#include "deltas/operators/select.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

using sql::type_of;

Json conjunction(std::string_view type, std::vector<Json> operands) {
  return operands.size() == 1 ? operands[0] : Json{{"class", "CONJUNCTION"}, {"type", type}, {"children", operands}};
}

std::vector<Json> factor(const Json& disjunction) {
  std::vector<std::vector<Json>> branches;
  for (const Json& branch : disjunction["children"]) {
    branches.push_back(split_condition(branch));
  }
  std::vector<Json> common = branches.front();
  for (const std::vector<Json>& branch : branches) {
    std::erase_if(common, [&](const Json& test) { return !std::ranges::contains(branch, test); });
  }
  if (common.empty()) {
    return std::vector<Json>(1, disjunction);
  }
  std::vector<Json> rest;
  for (std::vector<Json>& branch : branches) {
    std::erase_if(branch, [&](const Json& test) { return std::ranges::contains(common, test); });
    if (branch.empty()) {
      return common;
    }
    rest.push_back(conjunction("CONJUNCTION_AND", std::move(branch)));
  }
  common.push_back(conjunction("CONJUNCTION_OR", std::move(rest)));
  return common;
}

/// Where an equality is between two inputs, makes each side a column of its input, so that it is a key.
std::vector<Expression> with_keys(Builder& builder, std::vector<OperatorPtr>& inputs, std::vector<Json> conditions) {
  const auto owner_of = [&](const Json& side) {
    const ColumnSet read = builder.columns_in(side);
    return std::ranges::find_if(
        inputs, [&](const OperatorPtr& input) { return !read.empty() && is_within(read, input->columns); });
  };
  for (Json& condition : conditions) {
    if (type_of(condition) != "COMPARE_EQUAL" && type_of(condition) != "COMPARE_NOT_DISTINCT_FROM") {
      continue;
    }
    const std::array owners = {owner_of(condition["left"]), owner_of(condition["right"])};
    if (owners[0] != owners[1] && !std::ranges::contains(owners, inputs.end())) {
      for (std::size_t i = 0; const char* side : {"left", "right"}) {
        condition[side] =
            Builder::reference_to(builder.compute(*owners.at(i++), std::vector<Json>(1, condition[side]))[0]);
      }
    }
  }
  return builder.print(conditions);
}

/// The two sides of a dependent join.
struct Sides {
  Sides(Builder& builder, OperatorPtr left_rows, OperatorPtr right_rows, std::vector<Json> trees) {
    std::vector inputs = {std::move(left_rows), std::move(right_rows)};
    conditions = with_keys(builder, inputs, std::move(trees));
    left = inputs[0];
    std::vector<Expression> of_right;
    std::erase_if(conditions, [&](const Expression& condition) {
      const bool is_of_right = is_within(condition.columns, inputs[1]->columns);
      if (is_of_right) {
        of_right.push_back(condition);
      }
      return is_of_right;
    });
    right = make_join({inputs[1]}, std::move(of_right));
    for (const Expression& condition : conditions) {
      for (const Column& column : condition.columns) {
        if (std::ranges::contains(right->columns, column)) {
          key = concatenate(std::move(key), {column});
          has_residual |= !condition.match;
        }
      }
    }
  }

  /// Where all that matters is whether a key has rows, a stored count for each spares reading them.
  [[nodiscard]] OperatorPtr right_keys(Builder& builder) const {
    return has_residual || (!key.empty() && right->spread_of(key) == Spread::Close) ? right
                                                                                    : distinct(builder, right, key);
  }

  OperatorPtr left;
  OperatorPtr right;
  std::vector<Expression> conditions;
  /// The right side's columns in the conditions.
  Columns key;
  bool has_residual = false;
};

/// The left rows with no match, and NULL in the rest of `columns`.
OperatorPtr unmatched(Builder& builder, const Sides& sides, const Columns& columns) {
  std::vector<Output> outputs = passing_on(columns);
  for (auto& [column, value] : outputs) {
    value = std::ranges::contains(sides.left->columns, column) ? value : null_like(column);
  }
  return make_select({make_dependent_join(JoinKind::Anti, sides.left, sides.right_keys(builder), sides.conditions)}, {},
                     std::move(outputs));
}

}  // namespace

std::vector<Json> split_condition(const Json& condition) {
  std::vector<Json> conditions;
  for (const Json* part : sql::conjuncts(condition)) {
    conditions.append_range(type_of(*part) == "CONJUNCTION_OR" ? factor(*part) : std::vector<Json>(1, *part));
  }
  return conditions;
}

OperatorPtr inner_join(Builder& builder, std::vector<OperatorPtr> inputs, std::vector<Json> conditions) {
  std::vector<Expression> printed = with_keys(builder, inputs, std::move(conditions));
  return make_join(std::move(inputs), std::move(printed));
}

OperatorPtr dependent_join(Builder& builder, JoinKind kind, OperatorPtr left, OperatorPtr right,
                           std::vector<Json> conditions) {
  const Sides sides(builder, std::move(left), std::move(right), std::move(conditions));
  if (kind != JoinKind::Left) {
    return make_dependent_join(kind, sides.left, sides.right_keys(builder), sides.conditions);
  }
  if (sides.has_residual || sides.right->spread_of(sides.key) != Spread::Wide) {
    return make_dependent_join(kind, sides.left, sides.right, sides.conditions);
  }
  // A customer's new order should not cost reading all their others.
  const OperatorPtr matched = make_join({sides.left, sides.right}, sides.conditions);
  return make_union_all({matched, unmatched(builder, sides, matched->columns)}, matched->columns);
}

OperatorPtr full_join(Builder& builder, const OperatorPtr& left, const OperatorPtr& right,
                      const std::vector<Json>& conditions) {
  const Columns columns = columns_side_by_side({left, right});
  return make_union_all({dependent_join(builder, JoinKind::Left, left, right, conditions),
                         unmatched(builder, Sides(builder, right, left, conditions), columns)},
                        columns);
}

Column mark_matches(Builder& builder, OperatorPtr& left, OperatorPtr right, std::vector<Json> conditions) {
  const Sides sides(builder, left, std::move(right), std::move(conditions));
  const Column mark = builder.new_column("BOOLEAN", /*is_exact=*/true);
  left = make_subquery({mark, {.sql = "EXISTS (SELECT 1"}}, sides.left, sides.right_keys(builder), sides.conditions);
  return mark;
}

void add_subquery(Builder& builder, const Output& start, OperatorPtr& left, OperatorPtr right,
                  std::vector<Json> conditions) {
  const Sides sides(builder, left, std::move(right), std::move(conditions));
  left = make_subquery(start, sides.left, sides.right, sides.conditions);
}

}  // namespace floeline::deltas
