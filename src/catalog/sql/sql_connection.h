#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace floeline::catalog {

/// The database behind a SQL catalog, for one thread at a time. It connects on first use. Errors name the database.
class SqlConnection {
 public:
  /// Every value as text, with NULL as empty.
  using Rows = std::vector<std::vector<std::string>>;
  using Parameters = std::initializer_list<std::string_view>;

  virtual ~SqlConnection() = default;

  /// Runs one statement, with `parameters` bound to ?1, ?2 and so on. Outside a transaction it may be run twice.
  virtual Rows run(const std::string& sql, Parameters parameters) = 0;
  /// In lower case. Empty if there is no such table. It creates nothing, not even the database.
  virtual std::vector<std::string> columns_of(std::string_view table) = 0;

  /// Starts a transaction in which each statement sees the newest rows, and waits for those that others have locked.
  virtual void begin() = 0;
  /// Keeps others from creating the catalog's tables until the transaction ends.
  virtual void lock_layout() = 0;
  /// Ends the open transaction. Throws if it is certain that nothing was committed; gives the reason if it is unknown.
  [[nodiscard]] virtual std::optional<std::string> commit() = 0;
  /// Does nothing outside a transaction.
  virtual void roll_back() noexcept = 0;
};

}  // namespace floeline::catalog
