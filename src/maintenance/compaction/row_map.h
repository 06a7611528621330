#pragma once

#include <map>

#include "exec/exchange/batch_store.h"
#include "iceberg/puffin/position_set.h"

namespace floeline::maintenance::compacting {

void add_range(iceberg::PositionSet& positions, std::int64_t begin, std::int64_t end);

/// Maps the positions of a job's input rows to those of its output. Rows are numbered as read, and again as written.
class RowMap {
 public:
  explicit RowMap(const Context& context);

  /// Records that the rows of `input` in [begin, end), less the `dropped` ones, are read next.
  void add_range(std::size_t input, std::int64_t begin, std::int64_t end,
                 std::shared_ptr<const iceberg::PositionSet> dropped);
  /// Records the read numbers of the rows that are written next. If never called, rows are written in the order read.
  void add_order(const exec::Array& numbers);

  [[nodiscard]] std::int64_t row_count() const { return row_count_; }

  /// The output row numbers, ascending, of these positions of each input. Dropped rows have none.
  [[nodiscard]] std::vector<std::int64_t> find(const std::map<std::size_t, iceberg::PositionSet>& positions) const;

  /// save() serializes the map as a series of byte strings. restore() adds each in turn to an empty map.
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
  /// Holds the order of a sorted job. That takes eight bytes a row, so it may spill.
  exec::BatchStore store_;
  std::vector<exec::StoredBatch> order_;
};

}  // namespace floeline::maintenance::compacting
