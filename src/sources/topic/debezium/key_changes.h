#pragma once

#include "engine/engine.h"
#include "sources/target_info.h"
#include "sources/topic/debezium/change_log.h"

namespace floeline::sources {

/// Debezium sends a change of key as a delete and a create, and neither has the row's unchanged TOAST values. This
/// edits each such create to have them, from the old key's earlier records or its stored row. Before a query, it does
/// the same for the last update of each row. True if it has read the table.
bool carry_values_over(engine::Engine& engine, const TargetInfo& target, const formats::DecodedBatch& decoded,
                       std::span<const iceberg::Field> fields, ChangeLogReading& reading);

}  // namespace floeline::sources
