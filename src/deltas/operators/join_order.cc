#include "deltas/operators/join_order.h"

#include <algorithm>
#include <numeric>

#include "deltas/storage/source_reader.h"
#include "deltas/tree/evaluator.h"

namespace floeline::deltas {
namespace {

bool is_filtered(const Operator& op) {
  return op.has_conditions() || (!op.is_stored && std::ranges::any_of(op.inputs, [](const OperatorPtr& input) {
           return is_filtered(*input);
         }));
}

}  // namespace

JoinOrder::JoinOrder(Evaluator& evaluator, const std::vector<OperatorPtr>& inputs,
                     const std::vector<Expression>& conditions)
    : operators_(inputs) {
  for (const OperatorPtr& input : inputs) {
    const Size size = evaluator.size_of(*input);
    inputs_.push_back({std::max(1.0, static_cast<double>(size.rows)), size.bytes, is_filtered(*input)});
  }
  for (const Expression& condition : conditions) {
    if (const std::optional<Match>& match = condition.match) {
      matches_.append_range(std::array{*match, match->mirrored()});
      distinct_values_[match->left] = inputs_[owner_of(match->left)].rows;
      distinct_values_[match->right] = inputs_[owner_of(match->right)].rows;
    }
  }
  for (std::size_t round = 0; round < inputs.size(); ++round) {
    for (const Match& match : matches_) {
      distinct_values_[match.left] = std::min(distinct_values_[match.left], distinct_values_[match.right]);
    }
  }
}

std::size_t JoinOrder::owner_of(const Column& column) const {
  return std::ranges::find_if(operators_,
                              [&](const OperatorPtr& op) { return std::ranges::contains(op->columns, column); }) -
         operators_.begin();
}

std::vector<std::size_t> JoinOrder::largest_first() const {
  std::vector<std::size_t> order(inputs_.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t input) { return inputs_[input].rows; });
  return order;
}

/// A larger input's key usually picks out a smaller share of the join.
std::size_t JoinOrder::best_for(const Columns& key) const {
  return owner_of(std::ranges::max(key, {}, [&](const Column& column) { return inputs_[owner_of(column)].rows; }));
}

/// About how many of its rows each row so far will meet.
double JoinOrder::fan_out(const std::vector<std::size_t>& joined, std::size_t next) const {
  double rows = inputs_[next].rows;
  std::set<Column> matched;
  for (const Match& match : matches_) {
    if (owner_of(match.left) == next && std::ranges::contains(joined, owner_of(match.right)) &&
        matched.insert(match.left).second) {
      rows /= distinct_values_.at(match.left);
    }
  }
  return rows;
}

std::vector<std::size_t> JoinOrder::from(std::size_t first, const std::set<std::size_t>& seldom_matching) const {
  constexpr double kModestFanOut = 16;
  std::vector<std::size_t> joined = {first};
  std::vector<std::size_t> rest = largest_first();
  std::erase(rest, first);
  // Rows multiply as late as possible. Before that come whichever inputs drop the most for the least reading.
  const auto cost = [&](std::size_t next) {
    const Input& input = inputs_[next];
    const bool is_cheap_filter = input.is_filtered && input.rows <= kRowsReadWhole;
    return std::tuple(std::max(fan_out(joined, next), kModestFanOut), !is_cheap_filter, !seldom_matching.contains(next),
                      !input.is_filtered, input.bytes);
  };
  while (!rest.empty()) {
    joined.push_back(std::ranges::min(rest, {}, cost));
    std::erase(rest, joined.back());
  }
  return {joined.begin() + 1, joined.end()};
}

}  // namespace floeline::deltas
