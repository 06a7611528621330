#pragma once

#include "config/pipeline.h"
#include "config/yaml.h"

namespace floeline::config {

/// A source whose map has the key `kafka`.
KafkaSource read_kafka_source(const Node& node);

}  // namespace floeline::config
