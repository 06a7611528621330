#include "iceberg/metadata/view.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/metadata/json_object.h"
#include "iceberg/metadata/schema_json.h"

namespace floeline::iceberg {
namespace {

constexpr int kViewFormatVersion = 1;

Json entry_with_id(Json::array_t entries, const char* key, int id) {
  const auto found = std::ranges::find_if(
      entries, [&](const Json& entry) { return entry.is_object() && entry.value(key, Json()) == id; });
  if (found == entries.end()) {
    throw Error(ErrorKind::Corrupt, "The view has nothing with the {} {}", key, id);
  }
  return std::move(*found);
}

int next_id_in(const Json& entries, const char* key, int first) {
  for (const Json& entry : entries) {
    first = std::max(first, JsonObject(entry, "a part of a view").id(key) + 1);
  }
  return first;
}

/// The specification's default for `version.history.num-entries`.
void forget_old_versions(Json& metadata) {
  constexpr std::size_t kKeptVersions = 10;
  auto& versions = metadata["versions"].get_ref<Json::array_t&>();
  versions.erase(versions.begin(), versions.end() - std::min(std::ssize(versions), std::ptrdiff_t{kKeptVersions}));
  for (const auto& [list, key] : {std::pair{"version-log", "version-id"}, {"schemas", "schema-id"}}) {
    std::erase_if(metadata[list].get_ref<Json::array_t&>(), [&](const Json& entry) {
      return std::ranges::none_of(versions, [&](const Json& kept) { return kept.at(key) == entry.at(key); });
    });
  }
}

}  // namespace

View view_from_json(const Json& metadata) {
  JsonObject whole(metadata, "a view");
  if (const std::int64_t format = whole.integer("format-version"); format != kViewFormatVersion) {
    throw Error(ErrorKind::Unsupported, "The view has format version {}, and this Floeline reads only 1", format);
  }
  JsonObject version(entry_with_id(whole.array("versions"), "version-id", whole.id("current-version-id")),
                     "a version of a view");
  View view{.default_namespace = join(version.texts("default-namespace"), "."),
            .schema = schema_from_json(entry_with_id(whole.array("schemas"), "schema-id", version.id("schema-id"))),
            .properties = whole.properties("properties")};
  for (Json& entry : version.array("representations")) {
    JsonObject representation(std::move(entry), "a representation of a view");
    if (representation.text("type") != "sql") {
      continue;
    }
    if (std::string dialect = representation.text("dialect"); equals_ignoring_case(dialect, kViewDialect)) {
      view.sql = representation.text("sql");
    } else {
      view.other_dialects.push_back(std::move(dialect));
    }
  }
  return view;
}

Json view_version_json(const View& view, int version_id, int schema_id, std::int64_t now_ms) {
  const Json representation = {{"type", "sql"}, {"sql", view.sql.value()}, {"dialect", kViewDialect}};
  return {{"version-id", version_id},
          {"schema-id", schema_id},
          {"timestamp-ms", now_ms},
          {"summary", Json::object({{"engine-name", "floeline"}})},
          {"default-namespace", split(view.default_namespace, '.')},
          {"representations", Json::array({representation})}};
}

Json view_metadata_with(const Json& earlier, const View& view, const std::string& uuid, const std::string& location,
                        std::int64_t now_ms) {
  Json metadata = earlier.is_null() ? Json{{"view-uuid", uuid}, {"format-version", kViewFormatVersion}} : earlier;
  Schema schema = view.schema;
  schema.id = next_id_in(metadata["schemas"], "schema-id", 0);
  const int version_id = next_id_in(metadata["versions"], "version-id", 1);
  metadata["schemas"].push_back(json_of(schema));
  metadata["versions"].push_back(view_version_json(view, version_id, schema.id, now_ms));
  metadata["version-log"].push_back({{"timestamp-ms", now_ms}, {"version-id", version_id}});
  metadata["current-version-id"] = version_id;
  metadata["location"] = location;
  metadata["properties"] = Json::object_t(view.properties.begin(), view.properties.end());
  forget_old_versions(metadata);
  return metadata;
}

Json view_updates(const Json& earlier, const View& view, std::int64_t now_ms) {
  // The server numbers what is added. It adds nothing that the view has already, so that must go by its own id.
  constexpr int kLastAdded = -1;
  JsonObject whole(earlier, "a view");
  Json updates = Json::array();
  int schema_id = kLastAdded;
  for (const Json& entry : whole.array("schemas")) {
    const Schema schema = schema_from_json(entry);
    schema_id = schema.fields == view.schema.fields ? schema.id : schema_id;
  }
  if (schema_id == kLastAdded) {
    updates.push_back({{"action", "add-schema"}, {"schema", json_of(view.schema)}});
  }
  const Json wanted = view_version_json(view, 1, schema_id, now_ms);
  int version_id = kLastAdded;
  for (const Json& version : whole.array("versions")) {
    const auto is_same = [&](const char* key) { return version.contains(key) && version[key] == wanted[key]; };
    if (std::ranges::all_of(std::array{"schema-id", "summary", "default-namespace", "representations"}, is_same)) {
      version_id = JsonObject(version, "a version of a view").id("version-id");
    }
  }
  if (version_id == kLastAdded) {
    updates.push_back({{"action", "add-view-version"}, {"view-version", wanted}});
  }
  updates.push_back({{"action", "set-current-view-version"}, {"view-version-id", version_id}});
  if (!view.properties.empty()) {
    updates.push_back(
        {{"action", "set-properties"}, {"updates", Json::object_t(view.properties.begin(), view.properties.end())}});
  }
  return updates;
}

}  // namespace floeline::iceberg
