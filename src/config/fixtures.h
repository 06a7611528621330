#pragma once

#include "config/pipeline.h"
#include "config/yaml.h"

namespace floeline::config {

/// `tests:`, for a pipeline whose targets have been read. The keys of `given` become the names in `sources`,
/// and those of `expect` the targets' TableRef::to_string().
std::vector<Fixture> read_fixtures(const Node& node, const Pipeline& pipeline, std::span<const std::string> sources);

}  // namespace floeline::config
