#pragma once

// An upsert's query gives the rows that belong in the target. It gives nothing for a delete that a filter or a join
// drops, nor for an update that leaves its WHERE or changes its identifier. This works out which rows those remove.

#include <string>
#include <vector>

#include "sql/session.h"

namespace floeline::pipeline {

class RunContext;
struct TargetPlan;

/// How to tell which of the target's rows a change concerns, without the query's help.
struct ChangeKey {
  sql::RelationName relation;
  /// SQL over the relation's columns: one for each identifier column of the target, then its sequence column.
  std::vector<std::string> expressions;
};

struct RemovalPlan {
  std::vector<ChangeKey> keys;
  /// For `changes.*` without lookups, where the query gives for an old row exactly what it gave when that was written.
  bool replays_old_rows = false;
  /// Two rows of a source table may give one identifier.
  bool may_share_keys = false;
  /// The row that then takes an old one's place may have a lower sequence value, so deletes must not go by that.
  bool clears_before_replacing = false;
};

/// The target's identifier columns, and then its sequence column.
std::vector<int> key_columns_of(const TargetPlan& plan);

/// For a plan whose sources are bound and whose target has its shape. Throws Config if rows may have to leave the
/// target, and there is no telling which.
RemovalPlan plan_removals(RunContext& run_context, const TargetPlan& plan);

}  // namespace floeline::pipeline
