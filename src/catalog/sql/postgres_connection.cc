#include "catalog/sql/postgres_connection.h"

#include <algorithm>

#include <libpq-fe.h>
#include <poll.h>

#include "base/text.h"
#include "catalog/common.h"

namespace floeline::catalog {
namespace {

using PostgresResult = std::unique_ptr<PGresult, void (*)(PGresult*)>;

constexpr Oid kTextType = 25;
constexpr int kMostReconnections = 5;

// libpq gives no code for a failure to connect, only words.
bool blames_settings(std::string_view message) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"authentication", "password", "does not exist", "pg_hba", "invalid ",
                                              "certificate", "not support SSL", "permission denied"},
      [&](std::string_view words) { return message.contains(words); });
}

std::string field_of(const PGresult* result, int field) {
  const char* text = PQresultErrorField(result, field);
  return text == nullptr ? "" : text;
}

SqlConnection::Rows rows_of(const PGresult* result) {
  SqlConnection::Rows rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      rows[row].emplace_back(PQgetvalue(result, row, column), PQgetlength(result, row, column));
    }
  }
  return rows;
}

}  // namespace

PostgresConnection::PostgresConnection(const Context& context, PostgresCatalogOptions options)
    : context_(context), options_(std::move(options)), handle_(nullptr, PQfinish) {
  options_.keywords.insert({{"connect_timeout", "5"},
                            {"client_encoding", "UTF8"},
                            {"fallback_application_name", "floeline"},
                            {"keepalives_idle", "60"}});
}

void PostgresConnection::connect() {
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : options_.keywords) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  // A server that has answered before may be restarting or failing over.
  const std::int64_t deadline_ms = context_.clock.now_ms() + (has_connected_ ? options_.patience_ms : 0);
  for (std::int64_t wait_ms = 50;; wait_ms = std::min<std::int64_t>(wait_ms * 2, 2'000)) {
    handle_.reset(PQconnectdbParams(keywords.data(), values.data(), 0));
    if (PQstatus(handle_.get()) == CONNECTION_OK) {
      PQsetNoticeProcessor(handle_.get(), [](void*, const char*) {}, nullptr);
      has_connected_ = true;
      return;
    }
    const std::string reason = PQerrorMessage(handle_.get());
    handle_.reset();
    if (blames_settings(reason)) {
      throw error(ErrorKind::Config, reason)
          .with_hint("Check the user, the password, the database and the options in the catalog's 'uri'.");
    }
    if (context_.clock.now_ms() >= deadline_ms) {
      throw error(ErrorKind::Transient, reason)
          .with_hint("Check the host and the port in the catalog's 'uri', and that PostgreSQL is running.");
    }
    context_.sleep(wait_ms);
  }
}

std::optional<std::string> PostgresConnection::await_result() {
  constexpr int kPollMs = 100;
  // Longer than the wait for a lock, which the server ends itself.
  const std::int64_t deadline_ms = context_.clock.now_ms() + options_.patience_ms + 30'000;
  while (PQisBusy(handle_.get()) != 0) {
    pollfd socket{.fd = PQsocket(handle_.get()), .events = POLLIN};
    const bool is_silent = ::poll(&socket, 1, kPollMs) <= 0;
    if (PQconsumeInput(handle_.get()) == 0) {
      return PQerrorMessage(handle_.get());
    }
    if (is_silent && (context_.stop_requested || context_.clock.now_ms() > deadline_ms)) {
      return "the server did not answer";
    }
  }
  return std::nullopt;
}

std::expected<SqlConnection::Rows, std::string> PostgresConnection::execute(std::string sql, Parameters parameters) {
  const auto lost = [&](std::string reason) {
    handle_.reset();
    return std::unexpected(std::move(reason));
  };
  if (!handle_) {
    return lost("the connection was lost");
  }
  std::ranges::replace(sql, '?', '$');
  const std::vector<std::string> texts(parameters.begin(), parameters.end());
  const std::vector<Oid> types(texts.size(), kTextType);
  std::vector<const char*> values;
  for (const std::string& text : texts) {
    values.push_back(text.c_str());
  }
  ++context_.events.traffic.catalog;
  if (PQsendQueryParams(handle_.get(), sql.c_str(), static_cast<int>(values.size()), types.data(), values.data(),
                        nullptr, nullptr, 0) == 0) {
    return lost(PQerrorMessage(handle_.get()));
  }
  PostgresResult result(nullptr, PQclear);
  for (;;) {
    if (auto reason = await_result()) {
      return lost(std::move(*reason));
    }
    PGresult* next = PQgetResult(handle_.get());
    if (next == nullptr) {
      break;
    }
    result.reset(next);
  }
  if (const ExecStatusType status = PQresultStatus(result.get());
      status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK) {
    return rows_of(result.get());
  }
  const std::string state = field_of(result.get(), PG_DIAG_SQLSTATE);
  // Errors of the SQLSTATE classes 08 and 57P end the session.
  if (PQstatus(handle_.get()) != CONNECTION_OK || state.empty() || state.starts_with("08") ||
      state.starts_with("57P")) {
    return lost(PQerrorMessage(handle_.get()));
  }
  // A failover may have made this server a replica, so the next statement looks for the primary again.
  if (state == "25006") {
    handle_.reset();
  }
  throw refusal(state, field_of(result.get(), PG_DIAG_MESSAGE_PRIMARY));
}

SqlConnection::Rows PostgresConnection::run(const std::string& sql, Parameters parameters) {
  for (int reconnections = 0;; ++reconnections) {
    if (!handle_ && !is_in_transaction_) {
      connect();
    }
    auto rows = execute(sql, parameters);
    if (rows) {
      return std::move(*rows);
    }
    context_.throw_if_stopped();
    if (is_in_transaction_ || reconnections == kMostReconnections) {
      throw error(ErrorKind::Transient, rows.error()).with_hint("Nothing was committed. Run it again.");
    }
    ++context_.events.traffic.retries;
  }
}

std::vector<std::string> PostgresConnection::columns_of(std::string_view table) {
  std::vector<std::string> columns;
  for (auto& row : run("SELECT lower(attname) FROM pg_catalog.pg_attribute "
                       "WHERE attrelid = to_regclass(?1) AND attnum > 0 AND NOT attisdropped",
                       {table})) {
    columns.push_back(std::move(row[0]));
  }
  return columns;
}

void PostgresConnection::begin() {
  run("BEGIN ISOLATION LEVEL READ COMMITTED", {});
  is_in_transaction_ = true;
  try {
    // The idle timeout frees the locks of a client that has vanished without closing its connection.
    run("SELECT set_config('lock_timeout', ?1, true), set_config('idle_in_transaction_session_timeout', '5min', true)",
        {std::to_string(options_.patience_ms)});
  } catch (const Error&) {
    roll_back();
    throw;
  }
}

void PostgresConnection::lock_layout() { run("SELECT pg_advisory_xact_lock(hashtext('iceberg_tables'))", {}); }

std::optional<std::string> PostgresConnection::commit() {
  is_in_transaction_ = false;
  const auto rows = execute("COMMIT", {});
  return rows ? std::nullopt : std::optional(error(ErrorKind::Transient, rows.error()).message());
}

void PostgresConnection::roll_back() noexcept {
  if (!std::exchange(is_in_transaction_, false)) {
    return;
  }
  try {
    std::ignore = execute("ROLLBACK", {});
  } catch (const std::exception&) {
    // Closing the connection rolls back too.
    handle_.reset();
  }
}

Error PostgresConnection::error(ErrorKind kind, std::string reason) const {
  const std::vector secrets = {property_of(options_.keywords, "password"),
                               property_of(options_.keywords, "sslpassword")};
  reason.resize(std::min(reason.size(), reason.find('\n')));
  return {kind, "Cannot use the catalog '{}' in PostgreSQL: {}", printable(options_.name),
          without_secrets(std::move(reason), secrets)};
}

Error PostgresConnection::refusal(std::string_view sql_state, std::string reason) const {
  const std::string_view state_class = sql_state.substr(0, 2);
  if (sql_state == "42501" || state_class == "3F") {
    return error(ErrorKind::Config, std::move(reason))
        .with_hint(
            "The user in the catalog's 'uri' needs SELECT, INSERT and UPDATE on iceberg_tables and "
            "iceberg_namespace_properties, or a schema in which to create them.");
  }
  if (state_class == "22") {
    return error(ErrorKind::Config, std::move(reason))
        .with_hint("The catalog holds names of up to 255 characters, and locations of up to 1,000.");
  }
  if (state_class == "42" || state_class == "XX") {
    return error(ErrorKind::Corrupt, std::move(reason))
        .with_hint("Check that the catalog's 'uri' names the database of an Iceberg catalog.");
  }
  if (sql_state == "25006") {
    return error(ErrorKind::Transient, std::move(reason))
        .with_hint("Check that the catalog's 'uri' names the primary server, then run it again.");
  }
  return error(ErrorKind::Transient, std::move(reason)).with_hint("Nothing was committed. Run it again.");
}

}  // namespace floeline::catalog
