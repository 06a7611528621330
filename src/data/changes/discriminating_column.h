#pragma once

#include <optional>

#include "exec/exchange/bloom_filter.h"
#include "exec/rows.h"

namespace floeline::data {

/// A column, such as a counter or a last-update time, that changes in nearly every update. The key and this column then
/// show that a stored row equals none of some newer rows, without decoding its other columns.
class DiscriminatingColumn {
 public:
  /// Whether find() is likely to pay: so many rows are to be compared that nearly every page of their files has one.
  static bool is_worth_finding(const Context& context, std::int64_t compared_rows, std::int64_t rows_in_files);

  /// Samples the first batch of `stored`, and picks the smallest column that differs in every row that has the key of a
  /// row of `newer`, if there is one. `newer` must start with the same columns, and its row estimate must be exact.
  static std::optional<DiscriminatingColumn> find(const Context& context, const exec::RowSource& stored,
                                                  const exec::RowSource& newer, std::span<const int> key);

  /// The columns that doubtful() needs: the key's, then the discriminating column.
  [[nodiscard]] const std::vector<int>& columns() const { return columns_; }

  /// Given columns() of some rows, the ascending indices of those that may equal a newer row. The rest surely differ.
  [[nodiscard]] std::vector<std::int32_t> doubtful(std::vector<exec::Array> values) const;

 private:
  DiscriminatingColumn(const Context& context, const exec::RowSource& newer, std::vector<int> columns);

  std::vector<int> columns_;
  exec::BloomFilter newer_;
};

}  // namespace floeline::data
