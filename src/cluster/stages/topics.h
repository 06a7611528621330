#pragma once

#include "cluster/cluster.h"
#include "cluster/tasks/task_context.h"
#include "formats/records/record_layout.h"

// A topic's batch on a cluster. Each task fetches some ranges of offsets.

namespace floeline::cluster {

std::shared_ptr<const formats::RecordLayout> survey_records(Cluster& cluster, const engine::TopicRange& range,
                                                            formats::RecordOptions options);

/// Bad records are left for Cluster::collect_bad_rows() if the source quarantines them, in place of any from before.
/// Otherwise it gives the first.
formats::DecodedBatch decode_records(Cluster& cluster, const engine::TopicRange& range,
                                     const formats::RecordLayout& layout, const formats::RecordEdits& edits);

Json survey_task(TaskContext& task_context, const Json& task);
Json decode_task(TaskContext& task_context, const Json& task);

}  // namespace floeline::cluster
