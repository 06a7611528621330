#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace floeline::deltas {

class QueryTree;
class StateTable;

/// What `floeline plan` says of one operator.
struct OperatorExplanation {
  /// 0 for the root. An operator's inputs follow it, one deeper.
  int depth = 0;
  std::string name;
  /// For a scan, the source's name.
  std::string source;
  std::string rule;
  /// It was listed before, and its inputs are not listed again.
  bool is_repeated = false;
  /// If it keeps state: how many rows that has now.
  std::optional<std::int64_t> stored_rows;
  /// If a source under it has changed: the most that its rule reads, which is if keys skip nothing.
  std::optional<std::int64_t> most_bytes;
};

/// `state` is null if the tree has none.
std::vector<OperatorExplanation> explain(const QueryTree& tree, StateTable* state);

/// How a query is kept from deltas.
struct TreeExplanation {
  std::vector<OperatorExplanation> operators;
  /// How much of its sources' files a recompute reads.
  std::int64_t recompute_bytes = 0;
};

}  // namespace floeline::deltas
