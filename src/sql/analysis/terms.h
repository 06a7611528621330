#pragma once

#include "sql/analysis/frames.h"

namespace floeline::sql {

/// A deterministic expression of one row, with its names resolved, so that equal terms have equal trees.
struct Term {
  /// A column is {"class": "COLUMN_REF", "id": N}.
  Json tree;
  /// For a column, its exact type. Otherwise it is found when needed, from what was written and where.
  std::optional<std::string> exact_type;
  const Json* written = nullptr;
  const Frame* frame = nullptr;
};

/// Which of the two a name means when it is both a column and an alias in the select list.
enum class Precedence : std::uint8_t { Column, Unknown };

Term term_of(const Column& column);
/// Nothing unless the expression is made of allowed shapes, reads a column, and none of its names is ambiguous.
std::optional<Term> term_of(const Json& expression, const Frame& frame, Precedence precedence = Precedence::Column);
std::optional<Term> term_of(const Item& item, const Frame& frame);

/// Whether the tree of a term reads a column with an id in [first, end).
bool reads_columns(const Json& tree, int first = 0, int end = std::numeric_limits<int>::max());

/// Calls `visit` with each operand of an expression.
void for_each_operand(Json& expression, const std::function<void(Json&)>& visit);

}  // namespace floeline::sql
