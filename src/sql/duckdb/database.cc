#include "sql/duckdb/database.h"

#include <algorithm>
#include <condition_variable>
#include <filesystem>

#include <unistd.h>

#include "base/text.h"
#include "exec/memory_growth.h"
#include "sql/duckdb/column_builder.h"
#include "sql/duckdb/sum_functions.h"

namespace floeline::sql {
namespace {

constexpr auto kStopPollInterval = std::chrono::milliseconds(20);
constexpr std::size_t kMaxMessageLines = 20;
constexpr std::size_t kMaxMessageLineBytes = 500;
/// DuckDB cannot run even a small join in less.
constexpr std::int64_t kMinBytesPerThread = std::int64_t{32} << 20;

ErrorKind kind_of(duckdb_error_type type) {
  switch (type) {
    case DUCKDB_ERROR_PARSER:
    case DUCKDB_ERROR_SYNTAX:
    case DUCKDB_ERROR_BINDER:
    case DUCKDB_ERROR_CATALOG:
    case DUCKDB_ERROR_NOT_IMPLEMENTED:
    case DUCKDB_ERROR_MISSING_EXTENSION:
      return ErrorKind::Config;
    case DUCKDB_ERROR_IO:
    case DUCKDB_ERROR_OUT_OF_MEMORY:
      return ErrorKind::Transient;
    case DUCKDB_ERROR_FATAL:
    case DUCKDB_ERROR_INTERNAL:
      return ErrorKind::Internal;
    default:
      return ErrorKind::Input;
  }
}

/// DuckDB's message with its lines kept, since one of them points at the mistake in another.
std::string readable(std::string_view message) {
  std::vector<std::string> lines;
  bool has_pointed = false;
  for (std::string& line : split(message, '\n')) {
    std::ranges::replace(line, '\t', ' ');
    // A parser's error quotes the line twice.
    if (line.starts_with("LINE ") && std::exchange(has_pointed, true)) {
      break;
    }
    if (!line.empty() && lines.size() < kMaxMessageLines) {
      lines.push_back(printable(line, kMaxMessageLineBytes));
    }
  }
  return join(lines, "\n");
}

}  // namespace

std::optional<std::int64_t> line_of(const Error& error) {
  constexpr std::string_view kPointer = "\nLINE ";
  const std::string_view message = error.message();
  const std::size_t at = message.find(kPointer);
  const std::string_view rest = at == std::string_view::npos ? "" : message.substr(at + kPointer.size());
  return parse_integer(rest.substr(0, rest.find(':')));
}

bool is_out_of_memory(const Error& error) { return error.hint().starts_with("Raise --memory-limit"); }

// Not the context's randomness, or a seeded history would depend on when its DuckDB is opened.
Database::SpillFolder::SpillFolder(const Context& context)
    : path(std::filesystem::path(context.spill_dir) /
           fmt::format("floeline-sql-{}-{}", getpid(), SystemRandom().uuid())) {
  // DuckDB makes only the last folder of the path. A failure here matters only if it spills, and it then says so.
  std::error_code ignored;
  std::filesystem::create_directories(context.spill_dir, ignored);
}

Database::SpillFolder::~SpillFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

Database::Database(const Context& context) : context_(context), spill_folder_(context), scans_(context) {
  open();
  ensure(duckdb_connect(database_.get(), connection_.address()) == DuckDBSuccess, "DuckDB accepts a connection");
  scans_.register_in(connection_.get());
  register_sum_functions(connection_.get());
  Result result;
  // DuckDB counts 16 bytes for a text of any length, so a larger buffer could hold gigabytes of results.
  duckdb_query(connection_.get(),
               "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SET streaming_buffer_size = '32KB'",
               result.address());
  check(result);
}

void Database::open() {
  const auto threads = static_cast<std::int64_t>(context_.pool.threads());
  const std::initializer_list<std::pair<const char*, std::string>> settings = {
      {"threads", std::to_string(threads)},
      {"memory_limit", fmt::format("{}B", std::max(context_.memory.sql_bytes(), threads * kMinBytesPerThread))},
      {"temp_directory", spill_folder_.path},
      {"preserve_insertion_order", "false"},
      {"autoinstall_known_extensions", "false"},
      {"autoload_known_extensions", "false"},
  };
  Handle<duckdb_config, duckdb_destroy_config> config;
  ensure(duckdb_create_config(config.address()) == DuckDBSuccess, "DuckDB can be configured");
  for (const auto& [name, value] : settings) {
    ensure(duckdb_set_config(config.get(), name, value.c_str()) == DuckDBSuccess, "DuckDB takes our settings");
  }
  char* message = nullptr;
  if (duckdb_open_ext(nullptr, database_.address(), config.get(), &message) != DuckDBSuccess) {
    throw Error(ErrorKind::Transient, "Cannot start DuckDB: {}", readable(take_string(message)));
  }
}

Statement Database::prepare(const std::string& sql) {
  if (sql.contains('\0')) {
    throw Error(ErrorKind::Config, "SQL text and names cannot hold a NUL character");
  }
  scans_.start_query(order_);
  Statement statement;
  if (duckdb_prepare(connection_.get(), sql.c_str(), statement.address()) != DuckDBSuccess) {
    // The C API gives no type for these errors. No row has been read, so the fault is in the query's text.
    fail(ErrorKind::Config, duckdb_prepare_error(statement.get()));
  }
  return statement;
}

void Database::execute(const std::string& sql) {
  Result result;
  duckdb_execute_prepared(prepare(sql).get(), result.address());
  check(result);
}

std::string Database::call(const std::string& function, std::string_view argument) {
  if (!calls_.contains(function)) {
    calls_.emplace(function, prepare(fmt::format("SELECT {}($1::VARCHAR)", function)));
  }
  const Statement& statement = calls_.at(function);
  if (duckdb_bind_varchar_length(statement.get(), 1, argument.data(), argument.size()) != DuckDBSuccess) {
    throw Error(ErrorKind::Config, "SQL text and names must be valid UTF-8");
  }
  Result result;
  duckdb_execute_prepared(statement.get(), result.address());
  check(result);
  const Chunk chunk(duckdb_fetch_chunk(result.get()));
  auto* text = static_cast<duckdb_string_t*>(duckdb_vector_get_data(duckdb_data_chunk_get_vector(chunk.get(), 0)));
  return {duckdb_string_t_data(text), duckdb_string_t_length(*text)};
}

void Database::set_order(RowOrder order) {
  if (order != order_) {
    execute(fmt::format("SET preserve_insertion_order = {}", order == RowOrder::Arrival));
    order_ = order;
  }
}

Result Database::start(const Statement& statement) {
  Result result;
  const duckdb_state state = duckdb_execute_prepared_streaming(statement.get(), result.address());
  check(result);
  ensure(state == DuckDBSuccess, "a query that fails says why");
  return result;
}

/// A thread that fails interrupts the others, and a streaming result sometimes reports only the interruption.
bool Database::has_lost_its_error(Result& result) const {
  return duckdb_result_error(result.address()) != nullptr &&
         duckdb_result_error_type(result.address()) == DUCKDB_ERROR_INTERRUPT && !context_.stop_requested &&
         !has_outgrown_memory_;
}

void Database::find_lost_error(const Statement& statement) {
  constexpr int kMostTries = 5;
  for (int tries = 0; tries < kMostTries; ++tries) {
    scans_.rethrow_failure();
    Result result = start(statement);
    while (Chunk(duckdb_fetch_chunk(result.get())).get() != nullptr) {
    }
    if (!has_lost_its_error(result)) {
      check(result);
      break;
    }
  }
  throw Error(ErrorKind::Transient, "The query failed, and DuckDB did not say why")
      .with_hint("Run it with --threads 1.");
}

Chunk Database::fetch(const Statement& statement, Result& result) {
  Chunk chunk(duckdb_fetch_chunk(result.get()));
  if (chunk.get() == nullptr) {
    if (has_lost_its_error(result)) {
      find_lost_error(statement);
    }
    check(result);
    // A result that was cut short must never pass for a whole one.
    scans_.rethrow_failure();
  }
  return chunk;
}

void Database::cancel() noexcept {
  // The C API has no call for this, but a new query first waits for the tasks of the last.
  duckdb_interrupt(connection_.get());
  duckdb_query(connection_.get(), "SELECT 1", nullptr);
}

// DuckDB neither counts nor spills what some aggregates hold, such as max() of text, so the process's size is watched.
std::jthread Database::watch() {
  has_outgrown_memory_ = false;
  return std::jthread([this, growth = exec::MemoryGrowth(context_.memory.limit_bytes())](const std::stop_token& done) {
    std::mutex mutex;
    std::condition_variable_any never_notified;
    std::unique_lock lock(mutex);
    while (!never_notified.wait_for(lock, done, kStopPollInterval, [&] { return done.stop_requested(); })) {
      has_outgrown_memory_ = has_outgrown_memory_ || context_.memory.is_exceeded() || !growth.keep_within_limit();
      if (context_.stop_requested || has_outgrown_memory_) {
        duckdb_interrupt(connection_.get());
      }
    }
  });
}

void Database::check(Result& result) {
  const char* message = duckdb_result_error(result.address());
  if (message == nullptr) {
    return;
  }
  const duckdb_error_type type = duckdb_result_error_type(result.address());
  if (type == DUCKDB_ERROR_INTERRUPT) {
    if (has_outgrown_memory_) {
      throw Error(ErrorKind::Transient, "The query outgrew the memory limit")
          .with_hint("Raise --memory-limit. Some work cannot spill, such as max() of text or string_agg() by group.");
    }
    context_.throw_if_stopped();
  }
  if (type == DUCKDB_ERROR_OUT_OF_MEMORY) {
    // The rest of the message advises settings that are not the user's to change.
    throw Error(ErrorKind::Transient, "{}", readable(split(message, '\n').front()))
        .with_hint("Raise --memory-limit or lower --threads, and check that the spill folder has room.");
  }
  if (type == DUCKDB_ERROR_CONVERSION) {
    scans_.rethrow_failure();
    throw Error(ErrorKind::Input, "{}", readable(message))
        .with_hint("Correct the value, filter its row out, or use TRY_CAST to make it NULL.")
        .with_cause(ErrorCause::QueryFailedOnValue);
  }
  fail(kind_of(type), message);
}

void Database::fail(ErrorKind kind, const char* message) {
  scans_.rethrow_failure();
  const Error error(kind, "{}", readable(message == nullptr ? "DuckDB failed without a reason" : message));
  throw kind == ErrorKind::Config
      ? error.with_hint("Check the names and the syntax. SQL is in DuckDB's dialect.")
      : error.with_cause(kind == ErrorKind::Input ? ErrorCause::QueryFailedOnValue : ErrorCause::Other);
}

}  // namespace floeline::sql
