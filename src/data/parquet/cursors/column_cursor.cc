#include "data/parquet/cursors/column_cursor.h"

#include <algorithm>

namespace floeline::data {

std::span<const std::int64_t> WantedRows::drop_before(std::int64_t position) {
  const std::span dropped(picks.begin(), std::ranges::lower_bound(picks, position));
  picks = picks.subspan(dropped.size());
  range.begin = !dropped.empty() && picks.empty() ? range.end : std::clamp(position, range.begin, range.end);
  return dropped;
}

}  // namespace floeline::data
