#pragma once

#include <optional>
#include <string>

#include "config/yaml.h"
#include "pipeline/definition/defaults.h"

namespace floeline::pipeline {

/// A SQL file as the YAML of a pipeline with one target, whose keys are in the comments that it begins with. Nothing if
/// neither those nor the defaults say which table it makes. Throws Config, but a wrong key goes to `faults`, since the
/// table is known all the same.
std::optional<config::Node> load_sql_file(const std::string& file, const Defaults& defaults,
                                          std::vector<Error>& faults);

}  // namespace floeline::pipeline
