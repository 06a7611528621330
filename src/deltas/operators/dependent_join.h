#pragma once

#include "deltas/tree/operator.h"

namespace floeline::deltas {

/// What each left row becomes, given the right rows for which the conditions hold.
enum class JoinKind : std::uint8_t { Left, Semi, Anti };

OperatorPtr make_dependent_join(JoinKind kind, OperatorPtr left, OperatorPtr right, std::vector<Expression> conditions);

/// Gives each left row one more column, from a subquery over those right rows. `start` is its SQL up to the FROM, such
/// as `EXISTS (SELECT 1`.
OperatorPtr make_subquery(Output start, OperatorPtr left, OperatorPtr right, std::vector<Expression> conditions);

}  // namespace floeline::deltas
