#pragma once

#include "base/context.h"
#include "catalog/catalog.h"

namespace floeline::catalog {

struct SqliteCatalogOptions {
  /// Clients that share a database see each other's tables only under the same name.
  std::string name;
  /// The database file, or ":memory:". It is made by the first create(); until then the catalog is empty.
  std::string path;
  /// The location under which new tables go.
  std::string warehouse;
  /// How long to wait for another client's lock before giving up with Transient.
  int busy_timeout_ms = 30'000;
  /// The folder that relative settings start at, if there is one. A copy of it takes along the tables within.
  std::string project;
  /// " --config FILE", if the commands that messages suggest need that.
  std::string config_flag;
};

/// The catalog that PyIceberg's SqlCatalog and Java's JdbcCatalog also open, in either of their table layouts.
std::shared_ptr<Catalog> open_sqlite_catalog(const Context& context, const SqliteCatalogOptions& options,
                                             std::shared_ptr<io::Storage> storage);

}  // namespace floeline::catalog
