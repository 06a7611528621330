#pragma once

#include <optional>

#include "exec/exchange/bloom_filter.h"
#include "exec/rows.h"

namespace floeline::data {

/// Shows from a stored row's key and one more column, such as a counter or the time of its last update, that it equals
/// none of some newer rows. Its other columns then need not be decoded to compare it.
class DiscriminatingColumn {
 public:
  /// Whether so many rows are to be compared that nearly every page of their files holds one.
  static bool is_worth_finding(const Context& context, std::int64_t compared_rows, std::int64_t rows_in_files);

  /// The smallest column that differs wherever a row of the first batch of `stored` has the key of a newer row, if
  /// there is one. `newer` starts with the same columns, and its estimate is exact.
  static std::optional<DiscriminatingColumn> find(const Context& context, const exec::RowSource& stored,
                                                  const exec::RowSource& newer, std::span<const int> key);

  /// The key's, then the telling one.
  [[nodiscard]] const std::vector<int>& columns() const { return columns_; }

  /// Given those columns of some rows, the ones that may equal a newer row, ascending. No other does.
  [[nodiscard]] std::vector<std::int32_t> doubtful(std::vector<exec::Array> values) const;

 private:
  DiscriminatingColumn(const Context& context, const exec::RowSource& newer, std::vector<int> columns);

  std::vector<int> columns_;
  exec::BloomFilter newer_;
};

}  // namespace floeline::data
