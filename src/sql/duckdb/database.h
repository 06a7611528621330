#pragma once

#include <map>
#include <thread>

#include "sql/duckdb/scan_function.h"

namespace floeline::sql {

/// One in-memory DuckDB and a connection to it. Its failures become Errors here.
class Database {
 public:
  explicit Database(const Context& context);

  [[nodiscard]] const Context& context() const { return context_; }
  ScanFunction& scans() { return scans_; }

  /// Parses and binds exactly one statement.
  Statement prepare(const std::string& sql);
  /// Runs one statement for its effect.
  void execute(const std::string& sql);

  /// The text that a function gives for a text. Its plan is kept, which takes longer to make than to run.
  std::string call(const std::string& function, std::string_view argument);
  /// Starts a query, which runs as its chunks are fetched.
  Result start(const Statement& statement);
  /// Empty at the end.
  Chunk fetch(const Statement& statement, Result& result);
  /// Ends whatever is running, so that no thread goes on reading a source.
  void cancel() noexcept;
  void set_order(RowOrder order);

  /// Interrupts the running query on a stop request, or when it outgrows the memory limit, for as long as the thread
  /// lives. A signal handler can wake no one, so it polls.
  std::jthread watch();

 private:
  /// The path of DuckDB's spill folder, which is removed at the end. DuckDB creates it only if it spills.
  struct SpillFolder {
    explicit SpillFolder(const Context& context);
    ~SpillFolder();
    std::string path;
  };

  void open();
  [[noreturn]] void fail(ErrorKind kind, const char* message);
  void check(Result& result);
  [[nodiscard]] bool has_lost_its_error(Result& result) const;
  [[noreturn]] void find_lost_error(const Statement& statement);

  const Context& context_;
  SpillFolder spill_folder_;
  ScanFunction scans_;
  RowOrder order_ = RowOrder::Any;
  std::atomic<bool> has_outgrown_memory_ = false;
  Handle<duckdb_database, duckdb_close> database_;
  Handle<duckdb_connection, duckdb_disconnect> connection_;
  std::map<std::string, Statement> calls_;
};

}  // namespace floeline::sql
