#include "iceberg/planning/interval_index.h"

#include <algorithm>
#include <numeric>

namespace floeline::iceberg {

void IntervalIndex::add(Interval interval, std::int64_t sequence_number) {
  nodes_.push_back({.interval = std::move(interval), .sequence_number = sequence_number, .item = nodes_.size()});
}

void IntervalIndex::build() {
  // Equal or missing bounds are ordered by sequence number, so that a search skips whole subtrees of older items.
  std::ranges::sort(nodes_, [](const Node& left, const Node& right) {
    const auto order = compare(left.interval.lower, right.interval.lower);
    return order != 0 ? order < 0 : left.sequence_number < right.sequence_number;
  });
  build(0, nodes_.size());
}

const IntervalIndex::Node* IntervalIndex::build(std::size_t begin, std::size_t end) {
  if (begin == end) {
    return nullptr;
  }
  const std::size_t middle = std::midpoint(begin, end);
  Node& root = nodes_[middle];
  root.highest_node = middle;
  root.max_sequence_number = root.sequence_number;
  for (const Node* child : {build(begin, middle), build(middle + 1, end)}) {
    if (child == nullptr) {
      continue;
    }
    const Value& highest = nodes_[root.highest_node].interval.upper;
    if (!is_null(highest) && are_in_order(highest, nodes_[child->highest_node].interval.upper)) {
      root.highest_node = child->highest_node;
    }
    root.max_sequence_number = std::max(root.max_sequence_number, child->max_sequence_number);
  }
  return &root;
}

std::vector<std::size_t> IntervalIndex::find(const Interval& interval, std::int64_t min_sequence_number) const {
  std::vector<std::size_t> items;
  find(0, nodes_.size(), interval, min_sequence_number, items);
  std::ranges::sort(items);
  return items;
}

void IntervalIndex::find(std::size_t begin, std::size_t end, const Interval& interval, std::int64_t min_sequence_number,
                         std::vector<std::size_t>& items) const {
  if (begin == end) {
    return;
  }
  const std::size_t middle = std::midpoint(begin, end);
  const Node& root = nodes_[middle];
  if (root.max_sequence_number < min_sequence_number ||
      !are_in_order(interval.lower, nodes_[root.highest_node].interval.upper)) {
    return;
  }
  find(begin, middle, interval, min_sequence_number, items);
  if (are_in_order(root.interval.lower, interval.upper)) {
    if (root.sequence_number >= min_sequence_number && are_in_order(interval.lower, root.interval.upper)) {
      items.push_back(root.item);
    }
    find(middle + 1, end, interval, min_sequence_number, items);
  }
}

}  // namespace floeline::iceberg
