#include "deltas/tree/operator.h"

#include <algorithm>

#include "deltas/tree/evaluator.h"

namespace floeline::deltas {

std::string Operator::rows(Evaluator& evaluator, const Keys& keys) const {
  std::vector<std::string> input_rows;
  for (const OperatorPtr& input : inputs) {
    input_rows.push_back(evaluator.rows(*input, keys.within(input->columns)));
  }
  return select(input_rows);
}

void Operator::keep_only(const ColumnSet& wanted) {
  std::erase_if(columns, [&](const Column& column) { return !wanted.contains(column); });
}

bool Operator::may_an_input_lose_rows(const HasChanged& has_changed) const {
  return std::ranges::any_of(inputs, [&](const OperatorPtr& input) { return input->may_lose_rows(has_changed); });
}

void refuse(std::string_view what) { throw Error(ErrorKind::Unsupported, "{}", what); }

void require_within(const ColumnSet& read, const Columns& columns) {
  if (!is_within(read, columns)) {
    refuse("a subquery reads the outer row outside its own WHERE");
  }
}

Columns columns_side_by_side(const std::vector<OperatorPtr>& inputs) {
  Columns all;
  for (const OperatorPtr& input : inputs) {
    all.append_range(input->columns);
  }
  if (ColumnSet(all.begin(), all.end()).size() < all.size()) {
    refuse("a subquery is joined twice");
  }
  return all;
}

}  // namespace floeline::deltas
