#pragma once

#include <string>

#include "exec/rows.h"

// Views of a source in other columns or splits. They copy no rows, and have a task spec if the source has.

namespace floeline::exec {

/// 0, 1, and so on.
std::vector<int> leading_columns(std::size_t count);

/// Some of the source's columns. The others are not read.
RowSourcePtr select_columns(RowSourcePtr source, std::vector<int> columns);
RowSourcePtr first_columns(RowSourcePtr source, int count);

constexpr int kNullColumn = -1;
/// Columns under the names of `schema`, each from its place among the source's columns and then those of the one row of
/// `constants`, or kNullColumn.
RowSourcePtr rearrange(RowSourcePtr source, SchemaPtr schema, std::vector<int> places, Batch constants = nullptr);
/// The source's columns, then those of the one row of `constants`.
RowSourcePtr with_constants(RowSourcePtr source, const Batch& constants);

/// Some consecutive splits. Its estimate is that of the whole, so that joins keep their order.
RowSourcePtr split_range(const RowSourcePtr& source, std::size_t first, std::size_t count);

/// The rows with a last column that rises in their order of arrival.
RowSourcePtr with_arrivals(const RowSourcePtr& source, const std::string& name);

}  // namespace floeline::exec
