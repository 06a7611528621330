#pragma once

#include "cluster/cluster.h"
#include "cluster/tasks/task_context.h"
#include "maintenance/compaction/compaction_write.h"

namespace floeline::maintenance::compacting {

/// As write_jobs(), with a few jobs to a task.
void write_jobs_on(cluster::Cluster& cluster, const Plan& plan, Written& written);

/// For cluster::WorkerOptions::kinds, which must have it under this name.
constexpr const char* kCompactTask = "compact";
Json compact_task(cluster::TaskContext& task_context, const Json& task);

}  // namespace floeline::maintenance::compacting
