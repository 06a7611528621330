#pragma once

#include <map>

#include "deltas/tree/operator.h"

namespace floeline::deltas {

/// Chooses the order in which a few rows of one input are joined to the others. Inputs are known by their places.
class JoinOrder {
 public:
  JoinOrder(Evaluator& evaluator, const std::vector<OperatorPtr>& inputs, const std::vector<Expression>& conditions);

  [[nodiscard]] std::vector<std::size_t> largest_first() const;
  /// The input to start from, given keys for these columns.
  [[nodiscard]] std::size_t best_for(const Columns& key) const;
  /// All the other inputs. Those in `seldom_matching` are tried early, since they often leave no row to go on with.
  [[nodiscard]] std::vector<std::size_t> from(std::size_t first, const std::set<std::size_t>& seldom_matching) const;

 private:
  struct Input {
    double rows = 0;
    std::int64_t bytes = 0;
    bool is_filtered = false;
  };

  [[nodiscard]] std::size_t owner_of(const Column& column) const;
  [[nodiscard]] double fan_out(const std::vector<std::size_t>& joined, std::size_t next) const;

  const std::vector<OperatorPtr>& operators_;
  std::vector<Input> inputs_;
  std::vector<Match> matches_;
  /// For each matched column, the rows of the smallest input that has a column equal to it.
  std::map<Column, double> distinct_values_;
};

}  // namespace floeline::deltas
