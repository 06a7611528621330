#pragma once

// Where SQL allows several answers, operators always give the same one, so that a table changes only when its sources
// do. These make a statement say which.

#include <map>

#include <nlohmann/json.hpp>

#include "deltas/binding/names.h"

namespace floeline::deltas {

/// Makes any_value() the least value, and has first(), arg_max() and their like all take the same one of the rows that
/// tie. Says whether it changed anything. If the statement's rows may come in an order, it leaves alone the calls that
/// have none of their own.
bool choose_among_values(Json& root);

/// Whether the value of an aggregate or a window follows the order in which rows reach it.
bool follows_row_order(const Json& call);

/// Whether a window's values depend on the order of its ties, and more keys in its ORDER BY would only settle that.
bool takes_tie_breakers(const Json& window);
void add_tie_breaker(Json& window, Json expression);

/// Gives each query node a "number".
void number_nodes(Json& root);

/// How the operators of one query node order the rows that tie.
struct TieBreakers {
  /// Its ORDER BY goes on with this many of its result's columns.
  std::size_t columns = 0;
  /// The operator of its windows, and how its text can say each column that that reads.
  OperatorPtr window;
  std::map<Column, Json> spellings;
};

/// For the columns of a FROM clause, and those that hold the values of `trees`, whose names are resolved.
std::map<Column, Json> spell_columns(const Names& names, const std::vector<Json>& trees, const Columns& values);

/// Writes them into the numbered nodes, and takes the numbers away.
void break_ties(Json& root, const std::map<int, TieBreakers>& ties);

}  // namespace floeline::deltas
