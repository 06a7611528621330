#pragma once

// A column of kept rows may have several types in its life. Each has a column of its own in the journal, the first
// under the column's name. So nothing is ever rewritten, and the values are converted as they are read.

#include "sources/input.h"

namespace floeline::sources {

/// The columns of all the kept rows, once a batch has joined the `earlier` ones.
std::vector<iceberg::Field> merge_columns(std::vector<iceberg::Field> earlier, const BatchColumns& batch,
                                          const TargetInfo& target);

/// The journal's columns that hold the values of the column of that name.
std::vector<iceberg::Field> stored_forms(const iceberg::Schema& journal, const std::string& name);

/// The name of the journal's column for these values, which it may not have yet.
std::string stored_name(const iceberg::Schema& journal, const iceberg::Field& column);

}  // namespace floeline::sources
