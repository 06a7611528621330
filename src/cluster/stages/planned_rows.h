#pragma once

#include <functional>

#include "exec/rows.h"

namespace floeline::cluster {

/// Rows that only tasks can read. `describe` gives the task spec of `count` splits from `first` on.
exec::RowSourcePtr planned_rows(exec::SchemaPtr schema, std::int64_t estimated_rows, std::size_t split_count,
                                std::function<Json(std::size_t first, std::size_t count)> describe);

}  // namespace floeline::cluster
