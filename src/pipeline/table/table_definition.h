#pragma once

#include "config/pipeline.h"

namespace floeline::pipeline {

/// The new table for a target. Unless the target says otherwise it is merge-on-read, and keeps statistics for its
/// identifier, sequence, partition and sort columns and its first 32.
iceberg::TableDefinition definition_for(const config::Target& config, const iceberg::Schema& schema,
                                        std::span<const std::string> identifier, bool expects_scattered_updates);

}  // namespace floeline::pipeline
