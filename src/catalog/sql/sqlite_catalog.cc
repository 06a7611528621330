#include "catalog/sql/sqlite_catalog.h"

#include "base/text.h"
#include "catalog/sql/moved_tables.h"
#include "catalog/sql/sql_catalog.h"
#include "catalog/sql/sqlite_connection.h"

namespace floeline::catalog {

std::shared_ptr<Catalog> open_sqlite_catalog(const Context& context, const SqliteCatalogOptions& options,
                                             std::shared_ptr<io::Storage> storage) {
  if (options.path.empty() || options.path.contains('\0')) {
    throw Error(ErrorKind::Config, "The catalog '{}' names no usable database file", printable(options.name))
        .with_hint("Set its uri, such as sqlite:///warehouse/catalog.db.");
  }
  auto catalog = open_sql_catalog(
      context, options.name, options.warehouse,
      std::make_unique<SqliteConnection>(options.path, options.busy_timeout_ms, &context.stop_requested),
      std::move(storage));
  return options.path == ":memory:" ? catalog : guard_against_copies(context, options, catalog);
}

}  // namespace floeline::catalog
