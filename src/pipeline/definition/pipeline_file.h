#pragma once

#include "config/pipeline.h"

namespace floeline::pipeline {

/// Throws Config with the file and line. An unknown key's hint is the nearest valid one.
config::Pipeline load_pipeline(const std::string& file);

/// The pipeline in a file, or those of every `.yaml` and `.yml` file in a folder and below, by path. Catalog
/// configuration and hidden files are passed over. Two pipelines with one name are an error.
///
/// With `faults`, a folder's faulty files are noted there and passed over, as long as one pipeline is left.
std::vector<config::Pipeline> load_pipelines(const std::string& file_or_folder, std::vector<Error>* faults = nullptr);

}  // namespace floeline::pipeline
