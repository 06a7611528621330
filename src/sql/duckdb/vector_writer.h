#pragma once

// Arrow arrays into DuckDB's vectors. column_builder.h says why DuckDB's own conversion is not used.

#include <arrow/type_fwd.h>

#include "sql/duckdb/duckdb_handles.h"

namespace floeline::sql {

/// DuckDB has no nanosecond timestamp with a zone, so those are plain TIMESTAMP_NS in UTC. Throws Unsupported.
LogicalType to_duckdb_type(const arrow::DataType& type);

/// Fills a fresh vector of to_duckdb_type() with `count` values from `start`. Long strings are not copied, so the array
/// must outlive the vector's contents.
void write_vector(const arrow::ArrayData& array, std::int64_t start, std::int64_t count, duckdb_vector vector);

}  // namespace floeline::sql
