#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "config/pipeline.h"
#include "pipeline/definition/defaults.h"

namespace floeline::pipeline {

bool is_sql_file(const std::string& file);

/// The pipeline in a YAML or SQL file, with `fault` set if it cannot be read. Nothing if the file is settings for
/// catalogs, or SQL that names no table to make. `variables` take the place of the file's own.
std::optional<config::Pipeline> pipeline_in(const std::string& file, const Defaults& defaults,
                                            const config::Variables& variables);

/// The same with its folder's defaults, but it throws Config with the file and line. An unknown key's hint is the
/// nearest valid one.
config::Pipeline load_pipeline(const std::string& file, const config::Variables& variables = {});

Error unreadable(const std::filesystem::filesystem_error& error);

}  // namespace floeline::pipeline
