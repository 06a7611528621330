#pragma once

#include <string>

#include "exec/rows.h"

// Views of a row source with other columns or splits. They copy no rows, and have a task spec if the source has one.

namespace floeline::exec {

/// The column indices 0 to `count` - 1.
std::vector<int> leading_columns(std::size_t count);

/// Some of the source's columns. The others are not read.
RowSourcePtr select_columns(RowSourcePtr source, std::vector<int> columns);
RowSourcePtr first_columns(RowSourcePtr source, int count);

constexpr int kNullColumn = -1;
/// A view with the columns of `schema`. `places` gives each column's index among the source's columns followed by those
/// of `constants`, which is one row. kNullColumn gives a column of NULLs.
RowSourcePtr rearrange(RowSourcePtr source, SchemaPtr schema, std::vector<int> places, Batch constants = nullptr);
/// The source's columns, then those of the one row of `constants`.
RowSourcePtr with_constants(RowSourcePtr source, const Batch& constants);

/// A view of `count` splits from `first`. It keeps the whole source's row estimate, so that joins keep their order.
RowSourcePtr split_range(const RowSourcePtr& source, std::size_t first, std::size_t count);

/// Adds a last column, `name`, whose values increase in the order in which the rows arrived. A task that has only
/// some of the splits gives the number of its first.
RowSourcePtr with_arrivals(const RowSourcePtr& source, const std::string& name, std::size_t first_split = 0);

}  // namespace floeline::exec
