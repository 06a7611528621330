#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/pipeline.h"
#include "config/yaml.h"

namespace floeline::pipeline {

/// The pipeline in a file, or those of the `.yaml`, `.yml` and `.sql` files in a folder and below, by path. Hidden
/// files are passed over, and so is SQL that a pipeline names with `sql_file`. Two pipelines with one name are an
/// error.
///
/// A folder's faulty files give pipelines with a `fault`. `passed_over` gains the SQL files that name no table.
std::vector<config::Pipeline> load_pipelines(const std::string& file_or_folder, const config::Variables& variables = {},
                                             std::vector<std::string>* passed_over = nullptr);

/// Whether any of their files, or of their folders' defaults, has `$name` or `${name}`.
bool mentions_variable(std::span<const config::Pipeline> pipelines, const std::string& name);

}  // namespace floeline::pipeline
