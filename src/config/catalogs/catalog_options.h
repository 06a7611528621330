#pragma once

// A catalog's properties, checked and turned into what opens it. No message shows a URI, which may hold credentials.

#include "catalog/rest/rest_catalog.h"
#include "catalog/sql/postgres_catalog.h"
#include "catalog/sql/sqlite_catalog.h"
#include "config/catalogs/catalog_settings.h"
#include "remote/storage_factory.h"

namespace floeline::config {

enum class CatalogKind : std::uint8_t { Sqlite, Postgres, Rest };

/// From `type`, or else from `uri`. Also checks that the keys suit the kind.
CatalogKind catalog_kind(const CatalogProperties& properties);

/// Whether the catalog is SQLite's. One whose settings are wrong is not.
bool names_sqlite(const CatalogProperties& properties);

catalog::SqliteCatalogOptions sqlite_options(const CatalogSettings& settings, const std::string& name);
catalog::PostgresCatalogOptions postgres_options(const CatalogSettings& settings, const std::string& name);
catalog::RestCatalogOptions rest_options(const CatalogSettings& settings, const std::string& name);
remote::StorageOptions storage_options(const CatalogProperties& properties);

/// In lower case, without JDBC's "jdbc:" or SQLAlchemy's "+driver". Empty if there is none.
std::string uri_scheme(std::string_view uri);

/// A SQL catalog's `warehouse`, as a `file://` or `s3://` location.
std::string warehouse_location(const Setting& setting);

}  // namespace floeline::config
