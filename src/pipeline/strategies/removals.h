#pragma once

#include "pipeline/strategies/transformer.h"

namespace floeline::pipeline {

/// Adds the deletes that the plan's `removals` call for, after the query's own rows.
/// `part` is as in TargetTable::fit().
void add_removals(Transformer& transformer, engine::Changes& changes, std::size_t part = 0);

/// The same for a processor, which gave `produced`. It is called again: on the rows of `changes.*` as they were before
/// their updates, or on each key's last record.
void add_processor_removals(Transformer& transformer, const exec::RowSourcePtr& produced, engine::Changes& changes);

}  // namespace floeline::pipeline
