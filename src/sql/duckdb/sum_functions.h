#pragma once

// SQL functions by which sums, averages and variances are kept up to date with no drift.
//
//   floeline_exact_sum(DOUBLE)            an aggregate, which gives an ExactSum as a BLOB
//   floeline_exact_squares(DOUBLE)        the same, of the squares
//   floeline_add_sums(BLOB, INTEGER)      an aggregate of those, each taken away if its weight is negative
//   floeline_round_sum(BLOB)              its DOUBLE
//   floeline_average(sum, count BIGINT)   what avg() gives, to the last bit, for a sum of integers or decimals
//   floeline_scaled_variance(sum BLOB, squares BLOB, count BIGINT)

#include <duckdb.h>

namespace floeline::sql {

void register_sum_functions(duckdb_connection connection);

}  // namespace floeline::sql
