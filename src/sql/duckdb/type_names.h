#pragma once

#include <string>

#include <duckdb.h>

namespace floeline::sql {

/// See BoundColumn for both.
std::string type_name(duckdb_logical_type type);
std::string exact_type_name(duckdb_logical_type type);

}  // namespace floeline::sql
