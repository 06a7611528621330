#pragma once

#include "iceberg/metadata/metadata.h"

namespace floeline::iceberg {

// Validation of table metadata, both as it is read and before it is written.

/// Longer partition specs and sort orders are refused.
constexpr std::size_t kMaxTransformedFields = 1000;
/// Sequence numbers, row ids and times in milliseconds stay within this, so that sums of them cannot overflow.
constexpr std::int64_t kMaxCounter = std::int64_t{1} << 61;

/// Throws Corrupt unless ids are unique, what is referred to exists, and history has no cycle.
void check_consistent(const TableMetadata& metadata);

/// Throws Config unless other engines would load the table with this schema added. Stricter than reading is.
void check_new_schema(const TableMetadata& metadata, const Schema& schema);

/// The id of a column that the default spec or sort order needs and `schema` lacks.
std::optional<FieldId> missing_source(const TableMetadata& metadata, const Schema& schema);

}  // namespace floeline::iceberg
