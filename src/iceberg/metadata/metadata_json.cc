#include "iceberg/metadata/metadata_json.h"

#include <algorithm>

#include "base/text.h"
#include "iceberg/metadata/json_object.h"
#include "iceberg/metadata/metadata_checks.h"
#include "iceberg/metadata/metadata_text.h"
#include "iceberg/metadata/schema_json.h"

namespace floeline::iceberg {
namespace {

constexpr SnapshotId kNoSnapshot = -1;

std::int64_t read_time_ms(JsonObject& object, const char* key) {
  return object.integer(key, -kMaxCounter, kMaxCounter);
}

std::optional<std::int64_t> read_counter(JsonObject& object, const char* key) {
  return object.optional_integer(key, 0, kMaxCounter);
}

std::optional<SnapshotId> read_snapshot_id(JsonObject& object, const char* key) {
  if (!object.has(key)) {
    object.take(key);
    return std::nullopt;
  }
  const SnapshotId id = object.snapshot_id(key);
  return id == kNoSnapshot ? std::nullopt : std::optional(id);
}

// Format v1 may have one schema and spec, under "schema" and "partition-spec". If the lists exist, they are used.
void read_layout(JsonObject& object, TableMetadata& metadata) {
  Json only_schema = object.take("schema");
  for (Json& json : object.array("schemas")) {
    metadata.schemas.push_back(schema_from_json(std::move(json)));
  }
  if (metadata.schemas.empty()) {
    metadata.schemas.push_back(schema_from_json(std::move(only_schema)));
    metadata.current_schema_id = object.optional_id("current-schema-id").value_or(metadata.schemas.front().id);
  } else {
    metadata.current_schema_id = object.id("current-schema-id");
  }

  Json only_spec = Json::object();
  only_spec["fields"] = object.take("partition-spec");
  for (Json& json : object.array("partition-specs")) {
    metadata.specs.push_back(spec_from_json(std::move(json)));
  }
  if (metadata.specs.empty()) {
    only_spec["spec-id"] = metadata.default_spec_id = object.optional_id("default-spec-id").value_or(0);
    metadata.specs.push_back(spec_from_json(std::move(only_spec)));
  } else {
    metadata.default_spec_id = object.id("default-spec-id");
  }

  for (Json& json : object.array("sort-orders")) {
    metadata.sort_orders.push_back(sort_order_from_json(std::move(json)));
  }
  metadata.default_sort_order_id = object.optional_id("default-sort-order-id").value_or(0);
  if (metadata.default_sort_order_id == 0 && !std::ranges::contains(metadata.sort_orders, 0, &SortOrder::id)) {
    metadata.sort_orders.emplace_back();
  }
}

// A counter that lags behind what is in use is raised, so that no id is given out twice.
void read_last_ids(JsonObject& object, TableMetadata& metadata) {
  metadata.last_column_id = object.id("last-column-id");
  for (const Schema& schema : metadata.schemas) {
    metadata.last_column_id = std::max(metadata.last_column_id, schema.highest_field_id());
  }
  metadata.last_partition_id = object.optional_id("last-partition-id").value_or(kFirstPartitionFieldId - 1);
  for (const PartitionSpec& spec : metadata.specs) {
    for (const PartitionField& field : spec.fields) {
      metadata.last_partition_id = std::max(metadata.last_partition_id, field.field_id);
    }
  }
  metadata.last_sequence_number = metadata.format_version == 1
                                      ? read_counter(object, "last-sequence-number").value_or(0)
                                      : object.integer("last-sequence-number", 0, kMaxCounter);
  if (metadata.format_version >= 3) {
    metadata.next_row_id = read_counter(object, "next-row-id").value_or(0);
    for (const Snapshot& snapshot : metadata.snapshots) {
      metadata.next_row_id =
          std::max(metadata.next_row_id, snapshot.first_row_id.value_or(0) + snapshot.added_rows.value_or(0));
    }
  }
}

Snapshot read_snapshot(Json json) {
  JsonObject object(std::move(json), "a snapshot");
  const bool has_list = object.has("manifest-list") || !object.has("manifests");
  return {.id = object.snapshot_id("snapshot-id"),
          .parent_id = read_snapshot_id(object, "parent-snapshot-id"),
          .sequence_number = read_counter(object, "sequence-number").value_or(0),
          .timestamp_ms = read_time_ms(object, "timestamp-ms"),
          .manifest_list = has_list ? object.text("manifest-list") : object.text_or_empty("manifest-list"),
          .manifests = has_list ? std::vector<std::string>() : object.texts("manifests"),
          .summary = object.properties("summary"),
          .schema_id = object.optional_id("schema-id"),
          .first_row_id = read_counter(object, "first-row-id"),
          .added_rows = read_counter(object, "added-rows"),
          .other_keys = object.rest()};
}

SnapshotRef read_ref(Json json) {
  JsonObject object(std::move(json), "a ref");
  const std::string type = to_lower(object.text("type"));
  if (type != "tag" && type != "branch") {
    throw object.wrong("type", "tag or branch");
  }
  return {.snapshot_id = object.snapshot_id("snapshot-id"),
          .is_tag = type == "tag",
          .min_snapshots_to_keep = object.optional_integer("min-snapshots-to-keep", 0, INT32_MAX),
          .max_snapshot_age_ms = object.optional_integer("max-snapshot-age-ms", 0),
          .max_ref_age_ms = object.optional_integer("max-ref-age-ms", 0),
          .other_keys = object.rest()};
}

void read_history(JsonObject& object, TableMetadata& metadata) {
  std::vector<Snapshot> snapshots;
  for (Json& json : object.array("snapshots")) {
    snapshots.push_back(read_snapshot(std::move(json)));
  }
  metadata.snapshots = Snapshots(std::move(snapshots));
  for (auto& [name, json] : object.object("refs")) {
    metadata.refs.emplace(name, read_ref(std::move(json)));
  }
  if (const auto current = read_snapshot_id(object, "current-snapshot-id")) {
    const SnapshotId main = metadata.refs.emplace(kMainBranch, SnapshotRef{*current}).first->second.snapshot_id;
    if (main != *current) {
      throw Error(ErrorKind::Corrupt, "The current snapshot is {}, but main is at {}", *current, main);
    }
  }
  for (Json& json : object.array("snapshot-log")) {
    JsonObject entry(std::move(json), "the snapshot log");
    metadata.snapshot_log.push_back({read_time_ms(entry, "timestamp-ms"), entry.snapshot_id("snapshot-id")});
  }
  for (Json& json : object.array("metadata-log")) {
    JsonObject entry(std::move(json), "the metadata log");
    metadata.metadata_log.push_back({read_time_ms(entry, "timestamp-ms"), entry.text("metadata-file")});
  }
}

void put_if_set(Json& json, const char* key, std::optional<std::int64_t> number) {
  if (number) {
    json[key] = *number;
  }
}

Json object_of(const Properties& properties) { return Json::object_t(properties.begin(), properties.end()); }

Json json_of(const SnapshotLogEntry& entry) {
  Json json;
  json["timestamp-ms"] = entry.timestamp_ms;
  json["snapshot-id"] = entry.snapshot_id;
  return json;
}

Json json_of(const MetadataLogEntry& entry) {
  Json json;
  json["timestamp-ms"] = entry.timestamp_ms;
  json["metadata-file"] = entry.location;
  return json;
}

// Lists the snapshots oldest first, as other engines do.
Json json_of(const Snapshots& snapshots) {
  std::vector<const Snapshot*> ordered;
  for (const Snapshot& snapshot : snapshots) {
    ordered.push_back(&snapshot);
  }
  std::ranges::sort(ordered, {},
                    [](const Snapshot* s) { return std::tie(s->sequence_number, s->timestamp_ms, s->id); });
  Json json = Json::array();
  for (const Snapshot* snapshot : ordered) {
    json.push_back(iceberg::json_of(*snapshot));
  }
  return json;
}

template <typename Item>
Json array_of(const std::vector<Item>& items) {
  Json json = Json::array();
  for (const Item& item : items) {
    json.push_back(json_of(item));
  }
  return json;
}

void write_history(Json& json, const TableMetadata& metadata) {
  if (const Snapshot* current = metadata.head()) {
    json["current-snapshot-id"] = current->id;
  } else {
    json["current-snapshot-id"] = metadata.format_version >= 3 ? Json() : Json(kNoSnapshot);
  }
  Json& refs = json["refs"] = Json::object();
  for (const auto& [name, ref] : metadata.refs) {
    refs[name] = iceberg::json_of(ref);
  }
  json["snapshots"] = json_of(metadata.snapshots);
  json["snapshot-log"] = array_of(metadata.snapshot_log);
  json["metadata-log"] = array_of(metadata.metadata_log);
}

}  // namespace

Json json_of(const Snapshot& snapshot) {
  Json json = object_with(snapshot.other_keys);
  json["snapshot-id"] = snapshot.id;
  put_if_set(json, "parent-snapshot-id", snapshot.parent_id);
  json["sequence-number"] = snapshot.sequence_number;
  json["timestamp-ms"] = snapshot.timestamp_ms;
  if (snapshot.manifest_list.empty()) {
    json["manifests"] = snapshot.manifests;
  } else {
    json["manifest-list"] = snapshot.manifest_list;
  }
  if (!snapshot.summary.empty()) {
    json["summary"] = object_of(snapshot.summary);
  }
  put_if_set(json, "schema-id", snapshot.schema_id);
  put_if_set(json, "first-row-id", snapshot.first_row_id);
  put_if_set(json, "added-rows", snapshot.added_rows);
  return json;
}

Snapshot snapshot_from_json(Json json) { return read_snapshot(std::move(json)); }

Json json_of(const SnapshotRef& ref) {
  Json json = object_with(ref.other_keys);
  json["snapshot-id"] = ref.snapshot_id;
  json["type"] = ref.is_tag ? "tag" : "branch";
  put_if_set(json, "min-snapshots-to-keep", ref.min_snapshots_to_keep);
  put_if_set(json, "max-snapshot-age-ms", ref.max_snapshot_age_ms);
  put_if_set(json, "max-ref-age-ms", ref.max_ref_age_ms);
  return json;
}

TableMetadata parse_metadata(std::string_view json) { return metadata_from_json(parse_json(json)); }

TableMetadata metadata_from_json(Json json) {
  JsonObject object(std::move(json), "table metadata");
  TableMetadata metadata{.format_version = static_cast<int>(object.integer("format-version", 1, INT32_MAX))};
  if (metadata.format_version > 3) {
    throw Error(ErrorKind::Unsupported, "The table has format version {}; Floeline reads 1 to 3",
                metadata.format_version);
  }
  metadata.uuid = metadata.format_version == 1 ? object.text_or_empty("table-uuid") : object.text("table-uuid");
  metadata.location = object.text("location");
  metadata.last_updated_ms = read_time_ms(object, "last-updated-ms");
  metadata.properties = object.properties("properties");
  read_layout(object, metadata);
  read_history(object, metadata);
  read_last_ids(object, metadata);
  metadata.other_keys = object.rest();
  check_consistent(metadata);
  return metadata;
}

std::string serialize_metadata(const TableMetadata& metadata) {
  Json json = object_with(metadata.other_keys);
  json["format-version"] = metadata.format_version;
  if (metadata.format_version > 1 || !metadata.uuid.empty()) {
    json["table-uuid"] = metadata.uuid;
  }
  json["location"] = metadata.location;
  json["last-sequence-number"] = metadata.last_sequence_number;
  json["last-updated-ms"] = metadata.last_updated_ms;
  json["last-column-id"] = metadata.last_column_id;
  json["schemas"] = array_of(metadata.schemas);
  json["current-schema-id"] = metadata.current_schema_id;
  json["partition-specs"] = array_of(metadata.specs);
  json["default-spec-id"] = metadata.default_spec_id;
  json["last-partition-id"] = metadata.last_partition_id;
  json["sort-orders"] = array_of(metadata.sort_orders);
  json["default-sort-order-id"] = metadata.default_sort_order_id;
  json["properties"] = object_of(metadata.properties);
  write_history(json, metadata);
  if (metadata.format_version == 1) {
    json["schema"] = json_of(metadata.schema());
    json["partition-spec"] = json_of(metadata.spec())["fields"];
  } else if (metadata.format_version >= 3) {
    json["next-row-id"] = metadata.next_row_id;
  }
  return dump_json(json);
}

TableMetadata read_metadata(io::Storage& storage, const std::string& location) {
  std::string bytes = storage.read(location, kMaxMetadataBytes);
  try {
    return parse_metadata(metadata_text(std::move(bytes)));
  } catch (const Error& error) {
    const Error placed = error.at(printable(location, 400));
    throw error.kind() == ErrorKind::Corrupt ? placed.with_hint("Restore the file, or read an earlier metadata file.")
                                             : placed;
  }
}

std::string serialize_schema(const Schema& schema) { return dump_json(json_of(schema)); }

std::string serialize_partition_fields(const PartitionSpec& spec) { return dump_json(json_of(spec)["fields"]); }

}  // namespace floeline::iceberg
