#include "sql/duckdb/session_clock.h"

namespace floeline::sql {
namespace {

// Keywords such as current_timestamp, and DuckDB's own macros such as ago(), call these by name.
constexpr const char* kMacros[] = {
    "now() AS floeline_time()::TIMESTAMPTZ",
    "get_current_timestamp() AS floeline_time()::TIMESTAMPTZ",
    "transaction_timestamp() AS floeline_time()::TIMESTAMPTZ",
    "get_current_time() AS floeline_time()::TIMESTAMPTZ::TIMETZ",
    "current_localtimestamp() AS floeline_time()",
    "current_localtime() AS floeline_time()::TIME",
    "current_date() AS floeline_time()::DATE",
    "today() AS floeline_time()::DATE",
    "age(since) AS system.main.age(floeline_time()::DATE::TIMESTAMP, since), (a, b) AS system.main.age(a, b)",
};

}  // namespace

void SessionClock::set(std::int64_t time_ms) {
  if (std::exchange(time_ms_, time_ms) != time_ms && is_installed_) {
    define_time();
  }
}

void SessionClock::install() {
  if (is_installed_) {
    return;
  }
  define_time();
  for (const char* macro : kMacros) {
    database_.execute(fmt::format("CREATE OR REPLACE MACRO {}", macro));
  }
  is_installed_ = true;
}

void SessionClock::define_time() {
  database_.execute(fmt::format("CREATE OR REPLACE MACRO floeline_time() AS epoch_ms(({})::BIGINT)", time_ms_));
}

}  // namespace floeline::sql
