#pragma once

// What we know of DuckDB's functions. Its own catalog takes too long to read in each run; a test checks these against
// it.

#include <string_view>

#include "base/json/json.h"

namespace floeline::sql {

/// The type of an expression that gives the current time, such as DATE for `today()`. Empty for any other.
std::string_view present_time_type(const Json& expression);
/// Also true of `ago(x)` and `age(x)`.
bool reads_time(const Json& expression);

/// For a message: `random()`, or a keyword such as `current_date`.
std::string call_name(const Json& expression);

/// Whether an expression has one value throughout a run: it reads no row, and calls nothing volatile.
bool is_constant(const Json& expression);

/// These are true of a call, and look at neither its arguments nor any window over it.
bool is_volatile(const Json& expression);
bool is_aggregate(const Json& expression);
bool is_unnest(const Json& expression);

/// Whether an item of FROM can give other rows for the same arguments, as `read_csv` can.
bool reads_outside_world(const Json& table);
/// Whether it reads tables that only its arguments name, as `query_table` does.
bool hides_tables(const Json& table);

/// Whether a SELECT has GROUP BY, HAVING or an aggregate.
bool is_grouped(const Json& select);

}  // namespace floeline::sql
