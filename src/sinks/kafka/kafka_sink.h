#pragma once

#include "kafka/cluster.h"
#include "sinks/sink.h"

namespace floeline::sinks {

/// A sink to a Kafka topic. Records and the position share a transaction, so a `read_committed` consumer sees each
/// change once. The position has its own compacted topic, since a consumer group's offsets expire when idle.
std::unique_ptr<Sink> kafka_sink(const Context& context, const config::KafkaSink& config,
                                 std::unique_ptr<kafka::Cluster> cluster);

}  // namespace floeline::sinks
