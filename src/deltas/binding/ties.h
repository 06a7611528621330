#pragma once

// Where SQL allows several answers, operators always give the same one, so that a table changes only when its sources
// do. These make a statement say which.

#include <map>

#include "base/json/json.h"

namespace floeline::deltas {

/// Makes any_value() the least value, and first() and its like take the least row. Says whether it changed anything.
/// It leaves alone a statement with an ordered subquery, on whose order they may rely.
bool choose_among_values(Json& root);

/// Gives each query node a "number".
void number_nodes(Json& root);

/// Adds to the ORDER BY of each numbered node that many of its columns, and takes the numbers away.
void order_by_all_columns(Json& root, const std::map<int, std::size_t>& column_counts);

}  // namespace floeline::deltas
