#pragma once

// Joins from conditions whose names are resolved, and hold no subquery.

#include "deltas/binding/builder.h"
#include "deltas/operators/dependent_join.h"

namespace floeline::deltas {

/// The operands of an AND. What every branch of an OR requires is among them, as the key of a join often is.
std::vector<Json> split_condition(const Json& condition);

OperatorPtr inner_join(Builder& builder, std::vector<OperatorPtr> inputs, std::vector<Json> conditions);
OperatorPtr dependent_join(Builder& builder, JoinKind kind, OperatorPtr left, OperatorPtr right,
                           std::vector<Json> conditions);
OperatorPtr full_join(Builder& builder, const OperatorPtr& left, const OperatorPtr& right,
                      const std::vector<Json>& conditions);

/// Gives `left` a column that says whether a row has a match.
Column mark_matches(Builder& builder, OperatorPtr& left, OperatorPtr right, std::vector<Json> conditions);
/// As make_subquery().
void add_subquery(Builder& builder, const Output& start, OperatorPtr& left, OperatorPtr right,
                  std::vector<Json> conditions);

}  // namespace floeline::deltas
