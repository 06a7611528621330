#pragma once

#include "sql/query.h"

namespace floeline::sql {

/// The places in `schema` of the columns that the query may read. That is all of them unless it names each one that it
/// reads: a star, a whole row, a natural join or a column known by its position could be any.
std::vector<int> columns_read(const Query& query, const iceberg::Schema& schema);

}  // namespace floeline::sql
