#include "catalog/sql/sql_tables.h"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "base/error.h"
#include "catalog/common.h"

namespace floeline::catalog {
namespace {

// The column iceberg_type may be null, since older clients neither read nor fill it.
constexpr const char* kCreateTables = R"(CREATE TABLE IF NOT EXISTS iceberg_tables (
  catalog_name VARCHAR(255) NOT NULL,
  table_namespace VARCHAR(255) NOT NULL,
  table_name VARCHAR(255) NOT NULL,
  metadata_location VARCHAR(1000),
  previous_metadata_location VARCHAR(1000),
  iceberg_type VARCHAR(5),
  PRIMARY KEY (catalog_name, table_namespace, table_name)))";

constexpr const char* kCreateNamespaces = R"(CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
  catalog_name VARCHAR(255) NOT NULL,
  namespace VARCHAR(255) NOT NULL,
  property_key VARCHAR(255) NOT NULL,
  property_value VARCHAR(1000),
  PRIMARY KEY (catalog_name, namespace, property_key)))";

constexpr std::string_view kIsNamed = "catalog_name = ?1 AND table_namespace = ?2 AND table_name = ?3";

const char* literal_of(RowType type) { return type == RowType::View ? "'VIEW'" : "'TABLE'"; }

std::optional<std::string> first_value(const SqlConnection::Rows& rows) {
  return rows.empty() || rows[0][0].empty() ? std::nullopt : std::optional(rows[0][0]);
}

}  // namespace

SqlConnection::Rows SqlTables::select_tables(RowType type, std::string_view columns, std::string_view condition,
                                             SqlConnection::Parameters parameters) {
  const std::scoped_lock lock(mutex_);
  // Asked each time, since another client may create or migrate the table.
  const std::vector<std::string> layout = connection_->columns_of("iceberg_tables");
  if (layout.empty()) {
    return {};
  }
  const char* stored = std::ranges::contains(layout, "iceberg_type") ? "coalesce(iceberg_type, 'TABLE')" : "'TABLE'";
  return connection_->run(
      fmt::format("SELECT {} FROM iceberg_tables WHERE {} AND {} = {}", columns, condition, stored, literal_of(type)),
      parameters);
}

std::optional<std::string> SqlTables::metadata_location(const TableName& name, RowType type) {
  return first_value(select_tables(type, "metadata_location", kIsNamed, {catalog_name_, name.name_space, name.table}));
}

std::vector<std::pair<TableName, std::string>> SqlTables::metadata_locations(RowType type) {
  std::vector<std::pair<TableName, std::string>> tables;
  for (auto& row :
       select_tables(type, "table_namespace, table_name, metadata_location", "catalog_name = ?1", {catalog_name_})) {
    tables.emplace_back(TableName{std::move(row[0]), std::move(row[1])}, std::move(row[2]));
  }
  std::ranges::sort(tables);
  return tables;
}

std::vector<TableName> SqlTables::names(RowType type) {
  return metadata_locations(type) | std::views::keys | std::ranges::to<std::vector>();
}

std::optional<std::string> SqlTables::namespace_location(const std::string& name_space) {
  const std::scoped_lock lock(mutex_);
  if (connection_->columns_of("iceberg_namespace_properties").empty()) {
    return std::nullopt;
  }
  return first_value(
      connection_->run("SELECT property_value FROM iceberg_namespace_properties "
                       "WHERE catalog_name = ?1 AND namespace = ?2 AND property_key = 'location'",
                       {catalog_name_, name_space}));
}

std::string SqlTables::location_for(const TableName& name, const std::string& warehouse) {
  const auto folder = namespace_location(name.name_space);
  if (!folder && warehouse.empty()) {
    throw Error(ErrorKind::Config, "The catalog has no place for the new table {}", name.to_string())
        .with_hint("Set the catalog's warehouse.");
  }
  return subfolder(folder.value_or(subfolder(warehouse, name.name_space)), name.table);
}

SqlTables::Transaction::Transaction(SqlTables& tables)
    : lock_(tables.mutex_), catalog_name_(tables.catalog_name_), connection_(*tables.connection_) {
  connection_.begin();
}

bool SqlTables::Transaction::insert(const TableName& name, const std::string& location, RowType type) {
  // Only if one is missing: a role that may not create tables is refused even with IF NOT EXISTS.
  if (connection_.columns_of("iceberg_tables").empty() ||
      connection_.columns_of("iceberg_namespace_properties").empty()) {
    connection_.lock_layout();
    connection_.run(kCreateTables, {});
    connection_.run(kCreateNamespaces, {});
  }
  bool has_type = std::ranges::contains(connection_.columns_of("iceberg_tables"), "iceberg_type");
  if (!has_type && type == RowType::View) {
    // Java's own migration, after which the older clients go on as before.
    connection_.run("ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)", {});
    has_type = true;
  }
  const std::string insert = fmt::format(
      "INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location{}) "
      "VALUES (?1, ?2, ?3, ?4{}) ON CONFLICT DO NOTHING RETURNING 1",
      has_type ? ", iceberg_type" : "", has_type ? fmt::format(", {}", literal_of(type)) : "");
  if (connection_.run(insert, {catalog_name_, name.name_space, name.table, location}).empty()) {
    return false;
  }
  connection_.run(
      "INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value) "
      "SELECT ?1, ?2, 'exists', 'true' "
      "WHERE NOT EXISTS (SELECT 1 FROM iceberg_namespace_properties WHERE catalog_name = ?1 AND namespace = ?2) "
      "ON CONFLICT DO NOTHING",
      {catalog_name_, name.name_space});
  return true;
}

std::optional<std::string> SqlTables::Transaction::hold(const TableName& name) {
  // An update that changes nothing locks the row in every database.
  const std::string update = fmt::format(
      "UPDATE iceberg_tables SET metadata_location = metadata_location WHERE {} RETURNING metadata_location", kIsNamed);
  return first_value(connection_.run(update, {catalog_name_, name.name_space, name.table}));
}

void SqlTables::Transaction::remove(const TableName& name) {
  connection_.run(fmt::format("DELETE FROM iceberg_tables WHERE {}", kIsNamed),
                  {catalog_name_, name.name_space, name.table});
}

bool SqlTables::Transaction::swap(const TableName& name, const std::string& from, const std::string& to) {
  const std::string update = fmt::format(
      "UPDATE iceberg_tables SET metadata_location = ?5, previous_metadata_location = ?4 "
      "WHERE {} AND metadata_location = ?4 RETURNING 1",
      kIsNamed);
  return !connection_.run(update, {catalog_name_, name.name_space, name.table, from, to}).empty();
}

void SqlTables::Transaction::commit_or_throw(std::string_view action) {
  if (const std::optional<std::string> doubt = commit()) {
    throw Error(ErrorKind::Transient, "Cannot {}: {}", action, *doubt).with_hint("Run it again.");
  }
}

}  // namespace floeline::catalog
