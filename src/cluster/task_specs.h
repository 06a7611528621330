#pragma once

#include "cluster/task_context.h"
#include "exec/rows.h"

// A task spec says how a task reads some rows: an "op" that makes them, from storage or from other task specs.

namespace floeline::cluster {

/// The rows must not outlive the workplace.
exec::RowSourcePtr open_task_spec(TaskContext& task_context, const Json& task_spec);

/// Rows that only tasks can read. `describe` gives the task spec of `count` splits from `first` on.
exec::RowSourcePtr planned_rows(exec::SchemaPtr schema, std::int64_t estimated_rows, std::size_t split_count,
                                std::function<Json(std::size_t first, std::size_t count)> describe);

}  // namespace floeline::cluster
