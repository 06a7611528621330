#pragma once

#include "base/context.h"
#include "catalog/catalog.h"

namespace floeline::catalog {

struct PostgresCatalogOptions {
  /// Clients that share a database see each other's tables only under the same name.
  std::string name;
  /// libpq's connection keywords, such as `host`, `dbname` and `password`. Its `PG*` variables fill in the rest.
  iceberg::Properties keywords;
  /// The location under which new tables go.
  std::string warehouse;
  /// How long to wait for another client's lock, or for a server that has gone away, before giving up with Transient.
  int patience_ms = 30'000;
};

/// The SQL catalog in PostgreSQL. It connects on first use, and again when the connection is lost.
std::shared_ptr<Catalog> open_postgres_catalog(const Context& context, const PostgresCatalogOptions& options,
                                               std::shared_ptr<io::Storage> storage);

}  // namespace floeline::catalog
