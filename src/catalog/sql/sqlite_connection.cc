#include "catalog/sql/sqlite_connection.h"

#include <cerrno>

#include <sqlite3.h>
#include <unistd.h>

#include "base/file_descriptor.h"
#include "base/text.h"
#include "io/local_storage.h"

namespace floeline::catalog {
namespace {

bool database_exists(const std::string& path) {
  if (path == ":memory:") {
    return false;
  }
  if (::access(path.c_str(), F_OK) == 0) {
    return true;
  }
  if (errno != ENOENT) {
    throw file_error("open", path);
  }
  return false;
}

}  // namespace

SqliteConnection::SqliteConnection(std::string path, int busy_timeout_ms, const std::atomic<bool>* stop_requested)
    : path_(std::move(path)),
      busy_timeout_ms_(busy_timeout_ms),
      stop_requested_(stop_requested),
      handle_(nullptr, sqlite3_close_v2) {}

// SQLite's own wait cannot be cut short by a signal.
int SqliteConnection::wait_for_lock(void* connection, int attempts) {
  constexpr int kStepMs = 5;
  const auto& self = *static_cast<const SqliteConnection*>(connection);
  if (self.is_stopped() || attempts >= self.busy_timeout_ms_ / kStepMs) {
    return 0;
  }
  sqlite3_sleep(kStepMs);
  return 1;
}

void SqliteConnection::open() {
  if (const std::size_t slash = path_.rfind('/'); slash != std::string::npos && slash > 0) {
    io::create_folders(path_.substr(0, slash));
  }
  // Some builds of SQLite would read a name that starts with "file:" as a URI with options.
  const std::string name = path_.starts_with("file:") ? "./" + path_ : path_;
  sqlite3* handle = nullptr;
  int status = sqlite3_open_v2(
      name.c_str(), &handle, only_reads_ ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  handle_.reset(handle);
  if (status == SQLITE_OK) {
    sqlite3_busy_handler(handle, wait_for_lock, this);
    // SQLite commits by removing its journal, and only synchronous = EXTRA makes that removal durable.
    status = sqlite3_exec(handle, "PRAGMA synchronous = EXTRA", nullptr, nullptr, nullptr);
  }
  if (status != SQLITE_OK) {
    const Error failure = error(status);
    handle_.reset();
    throw Error(failure);
  }
}

SqlConnection::Rows SqliteConnection::run(const std::string& sql, Parameters parameters) {
  if (!handle_) {
    open();
  }
  sqlite3_stmt* statement = nullptr;
  int status = sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> finalize(statement, sqlite3_finalize);
  int index = 0;
  for (const std::string_view text : parameters) {
    if (status == SQLITE_OK) {
      status = sqlite3_bind_text64(statement, ++index, text.empty() ? "" : text.data(), text.size(), SQLITE_STATIC,
                                   SQLITE_UTF8);
    }
  }
  if (status != SQLITE_OK) {
    throw error(status);
  }
  Rows rows;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    auto& row = rows.emplace_back();
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
      row.emplace_back(text == nullptr ? "" : text, sqlite3_column_bytes(statement, column));
    }
  }
  if (status != SQLITE_DONE) {
    throw error(status);
  }
  return rows;
}

std::vector<std::string> SqliteConnection::columns_of(std::string_view table) {
  std::vector<std::string> columns;
  if (handle_ || database_exists(path_)) {
    for (auto& row : run("SELECT lower(name) FROM pragma_table_info(?1)", {table})) {
      columns.push_back(std::move(row[0]));
    }
  }
  return columns;
}

// IMMEDIATE waits for the lock. A transaction that reads first would fail at once when it came to write.
void SqliteConnection::begin() {
  run("BEGIN IMMEDIATE", {});
  try {
    note_path(path_);
  } catch (const Error&) {
    roll_back();
    throw;
  }
}

void SqliteConnection::note_path(const std::string& path) {
  run("CREATE TABLE IF NOT EXISTS floeline_paths (path TEXT PRIMARY KEY)", {});
  run("INSERT OR IGNORE INTO floeline_paths VALUES (?1)", {path});
}

std::vector<std::string> SqliteConnection::earlier_paths() {
  std::vector<std::string> paths;
  if (!columns_of("floeline_paths").empty()) {
    for (auto& row : run("SELECT path FROM floeline_paths WHERE path <> ?1", {path_})) {
      paths.push_back(std::move(row[0]));
    }
  }
  return paths;
}

std::optional<std::string> SqliteConnection::commit() {
  const int status = sqlite3_exec(handle_.get(), "COMMIT", nullptr, nullptr, nullptr);
  if (status == SQLITE_OK) {
    return std::nullopt;
  }
  // These come before the point of commit. Any other failure, such as that of a sync, may come after it.
  if (status == SQLITE_BUSY || status == SQLITE_FULL || status == SQLITE_CONSTRAINT ||
      sqlite3_extended_errcode(handle_.get()) == SQLITE_IOERR_WRITE) {
    throw error(status);
  }
  return error(status).message();
}

void SqliteConnection::roll_back() noexcept {
  if (handle_ && sqlite3_get_autocommit(handle_.get()) == 0) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

Error SqliteConnection::error(int status) const {
  const auto error = [&](ErrorKind kind) {
    return Error(kind, "Cannot use the catalog {}: {}", printable(path_, 400),
                 printable(sqlite3_errmsg(handle_.get()), 200));
  };
  switch (status) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
      if (is_stopped()) {
        return Error(ErrorKind::Interrupted,
                     "Stopped by a signal while another program held the lock of the catalog {}", printable(path_, 400))
            .with_hint("Run it again to finish the work.");
      }
      return error(ErrorKind::Transient).with_hint("Another program holds its lock. Run it again when that is done.");
    case SQLITE_FULL:
      return error(ErrorKind::Transient).with_hint("Free some space on that disk, then run it again.");
    case SQLITE_IOERR:
    case SQLITE_NOMEM:
    case SQLITE_PROTOCOL:
      return error(ErrorKind::Transient).with_hint("Check that the disk works and has space, then run it again.");
    case SQLITE_CANTOPEN:
    case SQLITE_PERM:
    case SQLITE_READONLY:
      return error(ErrorKind::Config).with_hint("Check the path and its permissions.");
    default:
      return error(ErrorKind::Corrupt).with_hint("Check that the file is an Iceberg catalog in SQLite, or restore it.");
  }
}

}  // namespace floeline::catalog
