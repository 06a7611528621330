#pragma once

#include "cluster/cluster.h"
#include "cluster/tasks/task_context.h"

// SQL on a cluster. Each task runs the whole query in a DuckDB of its own, over a piece of the relations:
//
// - a query that treats the rows of its largest relation one by one gets some of that one's splits;
// - a query with a scope gets the rows whose scope values hash to the piece, from every large relation that shares it;
// - any other runs as one task.
//
// The relations that are not cut are read whole by each.

namespace floeline::cluster {

/// These three are as in Engine.
exec::RowSourcePtr query(Cluster& cluster, sql::Session& session, const std::string& select,
                         const std::optional<sql::RelationName>& ordered_by);
exec::RowSourcePtr query_parts(Cluster& cluster, sql::Session& session, const std::string& select);
engine::Tally tally(Cluster& cluster, sql::Session& session, const std::string& select);

/// For bind_relations(): the session's time, and the whole of each relation that the queries read, apart from `except`.
Json relations_read(sql::Session& session, std::span<const std::string> selects, const sql::RelationName& except);

Json tally_to_json(const engine::Tally& tally);
engine::Tally tally_from_json(const Json& json);

Json tally_task(TaskContext& task_context, const Json& task);

}  // namespace floeline::cluster
