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
};

/// Decodes one top-level field of a Parquet file from some of its pages, only ever moving forwards.
class ColumnCursor {
 public:
  virtual ~ColumnCursor() = default;

  /// The pages must hold the rows. Pass what it throws to rethrow_for_file().
  virtual exec::Array read(WantedRows rows) = 0;
};

}  // namespace floeline::data
