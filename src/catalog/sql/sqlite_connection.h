#pragma once

#include <atomic>
#include <memory>

#include "base/error.h"
#include "catalog/sql/sql_connection.h"

struct sqlite3;

namespace floeline::catalog {

/// The first statement creates the file, and its folder, if there is none.
class SqliteConnection final : public SqlConnection {
 public:
  /// It stops waiting for a lock once `stop_requested` is set.
  SqliteConnection(std::string path, int busy_timeout_ms, const std::atomic<bool>* stop_requested = nullptr);

  /// Call it before the first statement.
  void only_read() { only_reads_ = true; }
  /// The database keeps the paths under which it was written, so that a copy knows its original.
  void note_path(const std::string& path);
  std::vector<std::string> earlier_paths();

  Rows run(const std::string& sql, Parameters parameters) override;
  std::vector<std::string> columns_of(std::string_view table) override;
  void begin() override;
  /// Does nothing, since a SQLite transaction locks the whole database.
  void lock_layout() override {}
  [[nodiscard]] std::optional<std::string> commit() override;
  void roll_back() noexcept override;

 private:
  void open();
  static int wait_for_lock(void* connection, int attempts);
  [[nodiscard]] bool is_stopped() const { return stop_requested_ != nullptr && *stop_requested_; }
  [[nodiscard]] Error error(int status) const;

  std::string path_;
  int busy_timeout_ms_;
  const std::atomic<bool>* stop_requested_;
  bool only_reads_ = false;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace floeline::catalog
