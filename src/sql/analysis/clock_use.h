#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/json/json.h"

namespace floeline::sql {

class TableNames;

/// One place where a query reads the clock.
struct ClockUse {
  /// As a message names it, such as "now()".
  std::string call;
  /// Only the date counts, as in `current_date` or `now()::DATE`.
  bool reads_date_only = false;
  /// Set if all that it affects is this result column, which records the time and never compares data with it.
  std::string column;
  /// That column is exactly `now()` or `current_timestamp`.
  bool is_whole_column = false;
};

/// `source_columns` are in lower case.
std::vector<ClockUse> find_clock_uses(const Json& statement, const TableNames& names,
                                      const std::set<std::string>& source_columns);

}  // namespace floeline::sql
