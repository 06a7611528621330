#pragma once

#include "iceberg/types/value.h"

namespace floeline::iceberg {

/// A closed range of values. A NULL end is unbounded.
struct Interval {
  Value lower;
  Value upper;
};

/// Whether some value lies at or above `lower` and at or below `upper`.
inline bool are_in_order(const Value& lower, const Value& upper) {
  return is_null(upper) || compare(lower, upper) <= 0;
}

/// An interval tree whose items have sequence numbers too. Items are numbered from 0 as they are added.
class IntervalIndex {
 public:
  void add(Interval interval, std::int64_t sequence_number);
  /// Call it once, after the last add().
  void build();

  /// The items that overlap `interval` and have at least this sequence number, ascending.
  [[nodiscard]] std::vector<std::size_t> find(const Interval& interval, std::int64_t min_sequence_number) const;

 private:
  /// Nodes are sorted by lower bound and form an implicit tree: the root of any subrange is its middle node.
  struct Node {
    Interval interval;
    std::int64_t sequence_number = 0;
    std::size_t item = 0;
    /// Over this node's subtree: the node with the highest upper bound, and the highest sequence number.
    std::size_t highest_node = 0;
    std::int64_t max_sequence_number = 0;
  };

  const Node* build(std::size_t begin, std::size_t end);
  void find(std::size_t begin, std::size_t end, const Interval& interval, std::int64_t min_sequence_number,
            std::vector<std::size_t>& items) const;

  std::vector<Node> nodes_;
};

}  // namespace floeline::iceberg
