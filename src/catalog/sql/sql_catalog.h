#pragma once

#include "base/context.h"
#include "catalog/catalog.h"
#include "catalog/sql/sql_connection.h"

namespace floeline::catalog {

/// The catalog that PyIceberg's SqlCatalog and Java's JdbcCatalog also open, in either of their table layouts.
/// Clients that share a database see each other's tables only under the same `name`. New tables go under `warehouse`.
std::shared_ptr<Catalog> open_sql_catalog(const Context& context, std::string name, std::string warehouse,
                                          std::unique_ptr<SqlConnection> connection,
                                          std::shared_ptr<io::Storage> storage);

}  // namespace floeline::catalog
