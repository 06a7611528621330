#pragma once

#include "pipeline/plan/target_plan.h"

// Where a target's identifier and sequence come from in a topic's records.

namespace floeline::pipeline {

bool is_debezium(const TopicUse& use);

/// The names, in lower case, from which the query makes some columns of its result. They may include those of
/// relations.
std::set<std::string> names_behind(const TargetPlan& plan, std::span<const std::string> columns);
/// The column that the query passes on under that name, unless it computes it.
std::optional<std::string> record_column_behind(const TargetPlan& plan, const std::string& column);

/// Fits `sequence_by` to Debezium. Its events are in order by their offsets, which no lsn or time improves on, and its
/// deletes hold fillers in place of the row's own values. Throws Config for a position that cannot be made right.
void fit_rules_to_debezium(const TargetPlan& plan, data::MergeRules& rules);

std::string why_null_is_doubtful(std::string_view column);

/// Whether the target's sequence column is made from a record's `_lsn` or `_offset`.
bool is_ordered_by_position(const TargetPlan& plan);

}  // namespace floeline::pipeline
