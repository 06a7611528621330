#pragma once

#include "cluster/cluster.h"
#include "cluster/workplace.h"
#include "config/pipeline.h"
#include "sources/record_layout.h"

// A topic's batch on a cluster. Each task fetches some stretches of its partitions.

namespace floeline::cluster {

struct TopicRange {
  const config::KafkaSource& source;
  kafka::Offsets from;
  kafka::Offsets to;
};

std::shared_ptr<const sources::RecordLayout> survey_records(Cluster& cluster, const TopicRange& range,
                                                            sources::RecordOptions options);

/// Bad records are left for Cluster::collect_bad_rows() if the source quarantines them, in place of any from before.
/// Otherwise it gives the first.
sources::DecodedBatch decode_records(Cluster& cluster, const TopicRange& range, const sources::RecordLayout& layout,
                                     const sources::RecordEdits& edits);

Json survey_task(Workplace& workplace, const Json& task);
Json decode_task(Workplace& workplace, const Json& task);

}  // namespace floeline::cluster
