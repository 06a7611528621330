#pragma once

#include "exec/rows.h"

namespace floeline::data {

/// The positions in [begin, end).
struct RowRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// The rows of one batch: the whole range or, if there are `picks`, just those ascending positions within it.
struct WantedRows {
  RowRange range;
  std::span<const std::int64_t> picks;

  [[nodiscard]] std::int64_t size() const { return picks.empty() ? range.end - range.begin : std::ssize(picks); }
  [[nodiscard]] std::int64_t first() const { return picks.empty() ? range.begin : picks.front(); }
  /// Removes the rows before `position`, and gives those that were picks.
  std::span<const std::int64_t> drop_before(std::int64_t position);
  /// The first `count` of them, which must be one or more.
  [[nodiscard]] WantedRows head(std::int64_t count) const;
};

/// Decodes one top-level field of a Parquet file from some of its pages, only ever moving forwards.
class ColumnCursor {
 public:
  virtual ~ColumnCursor() = default;

  /// The pages must hold the rows. Gives only the first of them if they turn out to be far wider than the footer's
  /// average. Pass what it throws to rethrow_for_file().
  virtual exec::Array read(WantedRows rows) = 0;
};

/// Reads several fields for the same rows, though some of them stop short.
class ColumnsInStep {
 public:
  void add(std::unique_ptr<ColumnCursor> cursor) { columns_.push_back({.cursor = std::move(cursor)}); }
  [[nodiscard]] bool empty() const { return columns_.empty(); }

  /// The first of the rows, or all. The next call must start with the rest.
  std::vector<exec::Array> read(WantedRows rows);

 private:
  struct Column {
    std::unique_ptr<ColumnCursor> cursor;
    /// Decoded, and not yet given.
    exec::Array ahead;
  };

  std::vector<Column> columns_;
};

}  // namespace floeline::data
