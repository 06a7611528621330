#include "data/parquet/cursors/column_cursor.h"

#include <algorithm>

#include <arrow/array/array_base.h>

namespace floeline::data {

std::span<const std::int64_t> WantedRows::drop_before(std::int64_t position) {
  const std::span dropped(picks.begin(), std::ranges::lower_bound(picks, position));
  picks = picks.subspan(dropped.size());
  range.begin = !dropped.empty() && picks.empty() ? range.end : std::clamp(position, range.begin, range.end);
  return dropped;
}

WantedRows WantedRows::head(std::int64_t count) const {
  if (count >= size()) {
    return *this;
  }
  return picks.empty() ? WantedRows{{range.begin, range.begin + count}}
                       : WantedRows{{range.begin, picks[count]}, picks.first(count)};
}

std::vector<exec::Array> ColumnsInStep::read(WantedRows rows) {
  for (Column& column : columns_) {
    if (!column.ahead) {
      column.ahead = column.cursor->read(rows);
    }
    rows = rows.head(column.ahead->length());
  }
  std::vector<exec::Array> arrays;
  for (Column& column : columns_) {
    const exec::Array all = std::exchange(column.ahead, nullptr);
    if (all->length() > rows.size()) {
      column.ahead = all->Slice(rows.size());
    }
    arrays.push_back(column.ahead ? all->Slice(0, rows.size()) : all);
  }
  return arrays;
}

}  // namespace floeline::data
