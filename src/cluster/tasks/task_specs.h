#pragma once

#include "cluster/tasks/task_context.h"
#include "exec/rows.h"

// A task spec says how a task reads some rows: an "op" that makes them, from storage or from other task specs.

namespace floeline::cluster {

/// The rows must not outlive the task's context.
exec::RowSourcePtr open_task_spec(TaskContext& task_context, const Json& spec);

/// Gives the task's session the time and the relations that its queries read. Each relation is a task spec.
void bind_relations(TaskContext& task_context, const Json& relations);

/// A Bloom filter of "words" words, filled from the task spec under "hashes".
std::shared_ptr<exec::BloomFilter> filter_from_hashes(TaskContext& task_context, const Json& terms);
/// The Bloom filter that the driver has described: by its hashes, by slices made earlier, or as one that passes all.
std::shared_ptr<const exec::BloomFilter> open_key_filter(TaskContext& task_context, const Json& filter);

}  // namespace floeline::cluster
