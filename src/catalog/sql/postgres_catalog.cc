#include "catalog/sql/postgres_catalog.h"

#include "catalog/sql/postgres_connection.h"
#include "catalog/sql/sql_catalog.h"

namespace floeline::catalog {

std::shared_ptr<Catalog> open_postgres_catalog(const Context& context, const PostgresCatalogOptions& options,
                                               std::shared_ptr<io::Storage> storage) {
  return open_sql_catalog(context, options.name, options.warehouse,
                          std::make_unique<PostgresConnection>(context, options), std::move(storage));
}

}  // namespace floeline::catalog
