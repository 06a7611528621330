#pragma once

#include <expected>

#include "catalog/sql/postgres_catalog.h"
#include "catalog/sql/sql_connection.h"

struct pg_conn;

namespace floeline::catalog {

/// Keeps no state in the session, so it works through a pooler that shares connections between transactions.
class PostgresConnection final : public SqlConnection {
 public:
  PostgresConnection(const Context& context, PostgresCatalogOptions options);

  Rows run(const std::string& sql, Parameters parameters) override;
  std::vector<std::string> columns_of(std::string_view table) override;
  void begin() override;
  void lock_layout() override;
  [[nodiscard]] std::optional<std::string> commit() override;
  void roll_back() noexcept override;

 private:
  void connect();
  /// Gives the reason if the connection was lost, and closes it. Throws what the server refuses.
  std::expected<Rows, std::string> execute(std::string sql, Parameters parameters);
  /// Gives the reason if the connection failed before a result came.
  std::optional<std::string> await_result();
  [[nodiscard]] Error error(ErrorKind kind, std::string reason) const;
  [[nodiscard]] Error refusal(std::string_view sql_state, std::string reason) const;

  const Context& context_;
  PostgresCatalogOptions options_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  bool has_connected_ = false;
  bool is_in_transaction_ = false;
};

}  // namespace floeline::catalog
