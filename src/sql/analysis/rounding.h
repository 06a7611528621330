#pragma once

#include "sql/query.h"

namespace floeline::sql {

/// Floating-point addition rounds, so an aggregate's value depends on the order of its rows. These are SELECTs like the
/// query, each with one such aggregate moved up or down by the most that another order could move it.
std::vector<std::string> with_rounding_errors(Session& session, const Query& query, std::int64_t source_rows);

}  // namespace floeline::sql
