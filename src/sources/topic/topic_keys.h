#pragma once

// Where a target's identifier and sequence come from in a topic's records.

#include "sources/input.h"

namespace floeline::sources {

/// The names, in lower case, from which the query makes some columns of its result. They may include those of
/// relations.
std::set<std::string> names_behind(const sql::Query& query, std::span<const std::string> columns);
/// The record's column that the query passes on under that name. Nothing if the query computes it.
std::optional<std::string> record_column_behind(const TargetInfo& target, const std::string& column);

/// Whether the result's column is made from a record's `_lsn` or `_offset`.
bool is_made_from_position(const sql::Query& query, const std::string& column);

/// Fits `sequence_by` to Debezium. Its events are in order by their offsets, which no lsn or time improves on, and its
/// deletes hold fillers in place of the row's own values. Throws Config for a position that cannot be made right.
void fit_rules_to_debezium(const TargetInfo& target, data::MergeRules& rules);

}  // namespace floeline::sources
