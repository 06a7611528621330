#pragma once

#include <mutex>

#include "catalog/catalog.h"
#include "catalog/sql/sql_connection.h"

namespace floeline::catalog {

/// What a row of the catalog stands for.
enum class RowType : std::uint8_t { Table, View };

/// The two SQL tables that make a catalog, as Java and PyIceberg lay them out. Thread-safe.
class SqlTables {
 public:
  SqlTables(std::string catalog_name, std::unique_ptr<SqlConnection> connection)
      : catalog_name_(std::move(catalog_name)), connection_(std::move(connection)) {}

  /// These four only read, and do not create the SQL tables if those are missing.
  std::optional<std::string> metadata_location(const TableName& name, RowType type = RowType::Table);
  std::vector<std::pair<TableName, std::string>> metadata_locations(RowType type = RowType::Table);
  std::vector<TableName> names(RowType type = RowType::Table);
  /// The folder of a new table or view: in its namespace's, or else in the warehouse. Throws Config with neither.
  std::string location_for(const TableName& name, const std::string& warehouse);

  /// Rolled back unless it is committed. Take tables in the order of their names, so that no two deadlock.
  class Transaction {
   public:
    explicit Transaction(SqlTables& tables);
    ~Transaction() { connection_.roll_back(); }
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;

    /// False if a table or a view has the name. Adds the namespace if it is new, and the two tables if they are.
    bool insert(const TableName& name, const std::string& location, RowType type = RowType::Table);
    /// Keeps others from changing the table until the transaction ends, and gives its location if it exists.
    std::optional<std::string> hold(const TableName& name);
    /// False if the table is no longer at `from`.
    bool swap(const TableName& name, const std::string& from, const std::string& to);
    void remove(const TableName& name);
    /// As SqlConnection::commit().
    [[nodiscard]] std::optional<std::string> commit() { return connection_.commit(); }
    /// For an `action` that can simply be done again if its outcome is unknown.
    void commit_or_throw(std::string_view action);

   private:
    std::scoped_lock<std::recursive_mutex> lock_;
    const std::string& catalog_name_;
    SqlConnection& connection_;
  };

 private:
  std::optional<std::string> namespace_location(const std::string& name_space);
  SqlConnection::Rows select_tables(RowType type, std::string_view columns, std::string_view condition,
                                    SqlConnection::Parameters parameters);

  std::string catalog_name_;
  /// Recursive, so that the thread with a transaction can read within it.
  std::recursive_mutex mutex_;
  std::unique_ptr<SqlConnection> connection_;
};

}  // namespace floeline::catalog
