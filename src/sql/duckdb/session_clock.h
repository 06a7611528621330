#pragma once

#include <cstdint>
#include <optional>

#include "sql/duckdb/database.h"

namespace floeline::sql {

/// Fixes what `now()` and its like give. Macros hide DuckDB's own functions, so no query's text has to change.
class SessionClock {
 public:
  explicit SessionClock(Database& database) : database_(database), time_ms_(database.context().clock.now_ms()) {}

  void set(std::int64_t time_ms);
  /// Creating the macros takes milliseconds, so it waits for the first query that needs them.
  void install();
  /// None until it is installed.
  [[nodiscard]] std::optional<std::int64_t> time_ms() const {
    return is_installed_ ? std::optional(time_ms_) : std::nullopt;
  }

 private:
  void define_time();

  Database& database_;
  std::int64_t time_ms_;
  bool is_installed_ = false;
};

}  // namespace floeline::sql
