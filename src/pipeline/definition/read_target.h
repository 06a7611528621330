#pragma once

#include "config/pipeline.h"
#include "config/yaml.h"

namespace floeline::config {

/// An item of `targets:`, checked against the pipeline's sources and its earlier targets.
Target read_target(const Node& node, const Pipeline& pipeline);

}  // namespace floeline::config
