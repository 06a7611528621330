#pragma once

#include "deltas/tree/operator.h"

namespace floeline::deltas {

/// `SELECT outputs FROM inputs WHERE conditions`: a filter, a projection or an inner join. It has at least one input.
OperatorPtr make_select(std::vector<OperatorPtr> inputs, std::vector<Expression> conditions,
                        std::vector<Output> outputs);

/// The same, with all the inputs' columns.
OperatorPtr make_join(std::vector<OperatorPtr> inputs, std::vector<Expression> conditions);

/// Puts in the input's place its rows that pass. It is left as it is if another operator reads it too.
void push_condition(OperatorPtr& input, const Expression& condition);
/// The same, if the condition keeps or drops all the rows with one key together. Says whether it does.
bool push_condition_on(const Columns& key, OperatorPtr& input, const Expression& condition);

/// Each input has `columns`.
OperatorPtr make_union_all(std::vector<OperatorPtr> inputs, Columns columns);

}  // namespace floeline::deltas
