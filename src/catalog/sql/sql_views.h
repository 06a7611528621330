#pragma once

#include <string>

#include "base/context.h"
#include "catalog/catalog.h"
#include "catalog/sql/sql_tables.h"

namespace floeline::catalog {

/// The views of a SQL catalog, as Java's JdbcCatalog keeps them. The references must outlive it.
class SqlViews final : public ViewCatalog {
 public:
  SqlViews(const Context& context, SqlTables& tables, const std::string& warehouse, io::Storage& storage)
      : context_(context), tables_(tables), warehouse_(warehouse), storage_(storage) {}

  std::optional<iceberg::View> find(const TableName& name) override;
  std::vector<TableName> list() override;
  std::vector<TableName> list_in(const std::string& name_space) override;
  void put(const TableName& name, const iceberg::View& view) override;
  void drop(const TableName& name) override;

 private:
  Json read(const TableName& name, const std::string& location);

  const Context& context_;
  SqlTables& tables_;
  const std::string& warehouse_;
  io::Storage& storage_;
};

}  // namespace floeline::catalog
