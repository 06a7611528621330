#pragma once

#include "cluster/tasks/task_context.h"

// The stages of data::Merge as tasks. Each runs the same code as one process does, on a shard of the keys or on some
// files, and only fills and empties the exchanges around it.

namespace floeline::cluster {

/// What Probe sends to Resolve: exec::Records.
exec::SchemaPtr candidate_schema();
/// Stored rows to remove, in the bucket of their file's number.
exec::SchemaPtr deletion_schema();
/// Rows to withhold, in the bucket of their shard.
exec::SchemaPtr ordinal_schema();
/// What Resolve sends to Write, in a bucket for each partition: the table's columns, an ordinal, and a row id.
exec::SchemaPtr written_schema(const iceberg::Schema& schema);

Json ordering_task(TaskContext& task_context, const Json& task);
Json probe_task(TaskContext& task_context, const Json& task);
Json resolve_task(TaskContext& task_context, const Json& task);
Json row_audit_task(TaskContext& task_context, const Json& task);
Json write_task(TaskContext& task_context, const Json& task);

}  // namespace floeline::cluster
