#pragma once

// Which of a target's rows each take of its files gave. The target has no column for that, so the rows' hashes are
// stored with the take, and find them again if it is withdrawn.

#include "pipeline/strategies/transformer.h"

namespace floeline::pipeline {

/// Tells each input how many there are, and their hashes if it asks. A query whose rows cannot be traced to files gives
/// none.
void remember_given_rows(Transformer& transformer, std::int64_t count);

/// As deletes, the stored rows that the withdrawn takes gave. Null if there are none.
exec::RowSourcePtr find_withdrawn_rows(Transformer& transformer);
/// For changes that start with those deletes.
data::MergeRules rules_for_withdrawal(const TargetPlan& plan, data::MergeRules rules);
/// Of a few rows in the target's columns, those that no withdrawn take gave.
exec::Batch without_withdrawn_rows(RunContext& run_context, const TargetPlan& plan, const exec::Batch& rows);

/// For an upsert of several takes, in which a later one's row replaces an earlier one's: a function that throws Input
/// if a single take gives an identifier twice. Null if that does not apply, or the rows cannot be traced to files.
std::function<void()> check_of_each_take(Transformer& transformer);

}  // namespace floeline::pipeline
