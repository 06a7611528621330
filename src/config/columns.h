#pragma once

#include <span>

#include "iceberg/types/schema.h"

// Finding the columns that a pipeline's settings name.

namespace floeline::config {

/// The place of a column, found as SQL finds it. Throws Config, saying what `role` it was named for and in which
/// `owner`.
int column_index(const iceberg::Schema& schema, const std::string& name, std::string_view role, std::string_view owner);

/// The names of the table's identifier fields. None if any of them is nested, which rows cannot be matched by.
std::vector<std::string> declared_identifier(const iceberg::Schema& schema);

/// The places of `names`, or if there are none, of the declared identifier.
std::vector<int> identifier_columns(const iceberg::Schema& schema, std::span<const std::string> names,
                                    std::string_view owner);

/// 0, 1, and so on.
std::vector<int> all_columns(const iceberg::Schema& schema);

/// The ids of the fields at these places, sorted.
std::vector<iceberg::FieldId> field_ids(const iceberg::Schema& schema, std::span<const int> columns);

}  // namespace floeline::config
