#pragma once

// `vars:` and --var. A variable is `${name}` in a pipeline's values, and `$name` in its SQL.

#include <span>
#include <string>

#include "config/pipeline.h"
#include "config/yaml.h"

namespace floeline::pipeline {

/// From NAME=VALUE. Throws Usage.
config::Variables parse_variables(std::span<const std::string> assignments);

/// Gives every value of the pipeline its `vars:`, with those that are `given` in their place.
void attach_variables(config::Node& pipeline, const config::Variables& given);

/// Puts them into the target's query and audits as literals, so that no value can become SQL.
void fill_in_variables(const config::Variables& variables, config::Target& target);

}  // namespace floeline::pipeline
