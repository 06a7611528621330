#pragma once

// Iceberg views, as far as their current version goes.

#include <optional>
#include <string>
#include <vector>

#include "base/json/json.h"
#include "iceberg/metadata/snapshots.h"
#include "iceberg/types/schema.h"

namespace floeline::iceberg {

constexpr const char* kViewDialect = "duckdb";

struct View {
  /// Its SELECT in kViewDialect, if it has one.
  std::optional<std::string> sql;
  std::vector<std::string> other_dialects;
  /// Where the SELECT's bare names are. Levels are joined with dots.
  std::string default_namespace;
  Schema schema;
  Properties properties;
};

/// The current version of a view's metadata. Throws Corrupt, or Unsupported for a later format.
View view_from_json(const Json& metadata);

/// The view's SELECT as an entry of `versions`.
Json view_version_json(const View& view, int version_id, int schema_id, std::int64_t now_ms);

/// The metadata with the view as its current version. `earlier` is null for a new view, which then takes `uuid`.
Json view_metadata_with(const Json& earlier, const View& view, const std::string& uuid, const std::string& location,
                        std::int64_t now_ms);

/// The same change as updates for a REST catalog.
Json view_updates(const Json& earlier, const View& view, std::int64_t now_ms);

}  // namespace floeline::iceberg
