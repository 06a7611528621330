#pragma once

#include "lifecycle/erasure/target_erasure.h"

namespace floeline::lifecycle {

/// Adds the hashes of what is about to be erased to the table's sources::ErasedRows. `passing` are its rows, live or
/// not, that passed the predicate, whose own columns are `predicate_columns`.
void remember_erased(const pipeline::Environment& environment, sql::Session& session, const config::TableRef& name,
                     TargetErasure& target, const exec::RowSourcePtr& passing,
                     std::span<const std::string> predicate_columns);

/// The same for rows of one of the table's tables of kept rows.
void remember_kept_rows(const pipeline::Environment& environment, sql::Session& session, const config::TableRef& name,
                        const exec::RowSourcePtr& rows);

}  // namespace floeline::lifecycle
