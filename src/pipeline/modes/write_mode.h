#pragma once

// What `sync`, `upsert` and `append` mean, for loads and pipelines alike.

#include "data/merge/merge_rules.h"
#include "pipeline/table/target_table.h"

namespace floeline::pipeline {

/// Throws Config if the mode needs an identifier that there is not, or cannot use a sequence column that there is.
void check_write_mode(const TargetTable& target, config::WriteMode mode, std::span<const std::string> identifier);

/// For a target whose shape is settled.
data::MergeRules merge_rules_for(const TargetTable& target, config::WriteMode mode);

}  // namespace floeline::pipeline
