#pragma once

#include <exception>

#include "pipeline/strategies/transformer.h"

// A target whose transformation is a processor. To the rest of a run it is a query over kProcessedRows, whose columns
// are taken to be the table's own until a call shows otherwise.

namespace floeline::pipeline {

inline const sql::RelationName kProcessedRows{.qualifier = "floeline", .name = "processed"};

std::vector<sql::RelationName> inputs_of(const exec::Processor& processor);

/// What decides its rows, apart from its inputs.
std::string logic_of_processor(const exec::Processor& processor);

/// As sql::derive_scope(), from what the processor declares.
sql::Scope declared_scope(const TargetPlan& plan, const sources::VersionedInput& input);

/// Calls it on its inputs as they are bound.
exec::RowSourcePtr process(Transformer& transformer);
/// The same, and revises the plan to the columns that it gives.
exec::RowSourcePtr process_and_shape(Transformer& transformer);

/// The result would change the table's schema, which only a recompute may.
struct OtherColumns : std::exception {};

/// If the target has a processor, calls it and binds its result in the table's columns. Throws OtherColumns.
void bind_processor_result(Transformer& transformer);

}  // namespace floeline::pipeline
