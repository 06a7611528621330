#pragma once

#include "config/pipeline.h"
#include "config/yaml.h"

namespace floeline::pipeline {

/// An item of `targets:`, checked against the pipeline's sources and its earlier targets.
config::Target read_target(const config::Node& node, const config::Pipeline& pipeline);

}  // namespace floeline::pipeline
