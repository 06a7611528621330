#include "deltas/operators/grouping.h"

#include <algorithm>

#include "base/text.h"

namespace floeline::deltas {

std::int64_t Grouping::id_of(const ColumnSet& set) const {
  return std::ranges::fold_left(keys, std::int64_t{0}, [&](std::int64_t id, const Column& key) {
    return (id * 2) + (set.contains(key) ? 0 : 1);
  });
}

Columns Grouping::shared_keys() const {
  Columns shared = keys;
  for (const ColumnSet& set : sets) {
    std::erase_if(shared, [&](const Column& key) { return !set.contains(key); });
  }
  return shared;
}

std::vector<Output> Grouping::outputs() const {
  std::vector<Output> outputs = passing_on(keys);
  if (set_id) {
    outputs.push_back({*set_id, compose("GROUPING{}", list_of(keys))});
  }
  return outputs;
}

Expression Grouping::clause(const Columns& also) const {
  std::vector<std::string> lists;
  for (const ColumnSet& set : sets) {
    lists.push_back(format_as(list_of(concatenate({set.begin(), set.end()}, also))));
  }
  return {.sql = fmt::format("GROUP BY GROUPING SETS ({})", join(lists)), .columns = list_of(keys).columns};
}

}  // namespace floeline::deltas
