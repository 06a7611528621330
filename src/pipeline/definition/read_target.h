#pragma once

#include <array>
#include <string_view>

#include "config/pipeline.h"
#include "config/yaml.h"

namespace floeline::pipeline {

constexpr auto kTargetKeys = std::to_array<std::string_view>({"table",       "sql",
                                                              "sql_file",    "identifier",
                                                              "write",       "sequence_by",
                                                              "on_update",   "on_schema_change",
                                                              "audits",      "max_quarantine",
                                                              "staging",     "partition_by",
                                                              "sort_by",     "stats_columns",
                                                              "properties",  "format_version",
                                                              "maintenance", "keep_tombstones",
                                                              "sinks",       "python",
                                                              "cpp",         "version",
                                                              "track"});

/// An item of `targets:`, checked against the pipeline's sources and its earlier targets.
config::Target read_target(const config::Node& node, const config::Pipeline& pipeline);

}  // namespace floeline::pipeline
