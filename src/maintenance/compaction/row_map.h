#pragma once

#include <map>

#include "exec/exchange/batch_store.h"
#include "iceberg/puffin/position_set.h"

namespace floeline::maintenance::compacting {

void add_range(iceberg::PositionSet& positions, std::int64_t begin, std::int64_t end);

/// Where the rows of a job's inputs went. Rows are numbered as they are read, and again as they are written.
class RowMap {
 public:
  explicit RowMap(const Context& context);

  /// Records that the rows of `input` in [begin, end), less the `dropped` ones, are read next.
  void add_range(std::size_t input, std::int64_t begin, std::int64_t end,
                 std::shared_ptr<const iceberg::PositionSet> dropped);
  /// Records the numbers under which the rows that are written next were read. Without it the two are the same.
  void add_order(const exec::Array& numbers);

  [[nodiscard]] std::int64_t row_count() const { return row_count_; }

  /// The numbers, ascending, under which these positions of each input were written. Dropped ones have none.
  [[nodiscard]] std::vector<std::int64_t> find(const std::map<std::size_t, iceberg::PositionSet>& positions) const;

  /// All of it as rows of bytes, and such rows added to an empty one.
  void save(const std::function<void(std::string_view)>& add) const;
  void restore(std::string_view bytes);

 private:
  struct Range {
    std::size_t input = 0;
    std::int64_t begin = 0;
    std::int64_t end = 0;
    std::int64_t first_number = 0;
    std::shared_ptr<const iceberg::PositionSet> dropped;
  };

  std::vector<Range> ranges_;
  std::int64_t row_count_ = 0;
  /// Eight bytes a row, so it may spill.
  exec::BatchStore store_;
  std::vector<exec::StoredBatch> order_;
};

}  // namespace floeline::maintenance::compacting
