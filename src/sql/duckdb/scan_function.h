#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "sql/duckdb/duckdb_handles.h"
#include "sql/session.h"

namespace floeline::sql {

/// The table function through which DuckDB reads row sources. It must outlive the database.
class ScanFunction {
 public:
  explicit ScanFunction(const Context& context) : context_(context) {}

  void register_in(duckdb_connection connection);

  /// Keeps the source under `key`, in place of what was, and gives a SELECT of its rows.
  std::string add(const std::string& key, exec::RowSourcePtr rows);
  [[nodiscard]] exec::RowSourcePtr find(const std::string& key) const {
    return sources_.contains(key) ? sources_.at(key) : nullptr;
  }
  void remove(const std::string& key) { sources_.erase(key); }
  void clear() { sources_.clear(); }

  /// Sets how the next query scans, and forgets the last one's failure.
  void start_query(RowOrder order);
  /// Throws the first Error that a source threw in this query, if any did. DuckDB carries only text.
  void rethrow_failure();

 private:
  static void bind(duckdb_bind_info info);
  static void start_scan(duckdb_init_info info);
  static void start_thread(duckdb_init_info info);
  static void produce(duckdb_function_info info, duckdb_data_chunk chunk);

  /// Keeps the exception being handled, and gives text for DuckDB.
  const char* record_failure();

  const Context& context_;
  std::map<std::string, exec::RowSourcePtr> sources_;
  RowOrder order_ = RowOrder::Any;
  std::mutex failure_mutex_;
  std::optional<Error> failure_;
};

}  // namespace floeline::sql
