#pragma once

#include "cluster/cluster.h"
#include "cluster/tasks/task_context.h"

namespace floeline::cluster {

/// As Engine::process(). A processor with a scope is called in many tasks, and any other in one.
exec::RowSourcePtr process(Cluster& cluster, const exec::Processor& processor,
                           std::span<const exec::RowSourcePtr> inputs);

Json process_task(TaskContext& task_context, const Json& task);
/// One partition of the DataFrame that a processor gave.
Json keep_frame_rows(TaskContext& task_context, const Json& task, exec::RowStream rows);

}  // namespace floeline::cluster
