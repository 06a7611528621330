#pragma once

#include "kafka/cluster.h"
#include "sinks/sink.h"

namespace floeline::sinks {

/// Records and the position share a transaction, so a `read_committed` consumer sees each change once. The position has
/// a compacted topic of its own: a consumer group's offsets would expire while the table is quiet.
std::unique_ptr<Sink> kafka_sink(const Context& context, const config::KafkaSink& config,
                                 std::unique_ptr<kafka::Cluster> cluster);

}  // namespace floeline::sinks
