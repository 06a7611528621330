#pragma once

#include "engine/changes.h"
#include "pipeline/table/target_table.h"

namespace floeline::pipeline {

/// An upsert's change set that starts with the rows that waited, which `waiting` gives once all the others are added.
/// Each behaves as if it had been published, and the added rows had come in a later run.
std::unique_ptr<engine::Changes> upsert_after(const Environment& environment, const TargetTable& target,
                                              data::MergeRules rules, std::function<exec::Batch()> waiting);

}  // namespace floeline::pipeline
