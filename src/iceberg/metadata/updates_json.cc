#include "iceberg/metadata/updates_json.h"

#include <nlohmann/json.hpp>

#include "iceberg/metadata/metadata_json.h"
#include "iceberg/metadata/schema_json.h"

namespace floeline::iceberg {
namespace {

// In a REST update, the id -1 means the schema, spec or sort order that the same commit last added.
constexpr int kLastAdded = -1;

Json requirement_json(const char* type, const char* key, Json value) {
  Json json;
  json["type"] = type;
  json[key] = std::move(value);
  return json;
}

struct RequirementWriter {
  Json operator()(const AssertTableUuid& expected) const {
    return requirement_json("assert-table-uuid", "uuid", expected.uuid);
  }
  Json operator()(const AssertRef& expected) const {
    Json json = requirement_json("assert-ref-snapshot-id", "ref", expected.name);
    json["snapshot-id"] = expected.snapshot_id ? Json(*expected.snapshot_id) : Json();
    return json;
  }
  Json operator()(const AssertCurrentSchema& expected) const {
    return requirement_json("assert-current-schema-id", "current-schema-id", expected.schema_id);
  }
  Json operator()(const AssertLastColumnId& expected) const {
    return requirement_json("assert-last-assigned-field-id", "last-assigned-field-id", expected.last_column_id);
  }
  Json operator()(const AssertDefaultSpec& expected) const {
    return requirement_json("assert-default-spec-id", "default-spec-id", expected.spec_id);
  }
  Json operator()(const AssertLastPartitionId& expected) const {
    return requirement_json("assert-last-assigned-partition-id", "last-assigned-partition-id",
                            expected.last_partition_id);
  }
  Json operator()(const AssertDefaultSortOrder& expected) const {
    return requirement_json("assert-default-sort-order-id", "default-sort-order-id", expected.order_id);
  }
};

struct UpdateWriter {
  Json updates = Json::array();
  std::optional<int> added_schema_id;
  std::optional<int> added_spec_id;
  std::optional<int> added_order_id;
  FieldId last_column_id = 0;

  Json& add(const char* action, const char* key, Json value) {
    Json& json = updates.emplace_back();
    json["action"] = action;
    json[key] = std::move(value);
    return json;
  }

  void operator()(const AddSchema& update) {
    // The key is deprecated, but older servers require it.
    add("add-schema", "schema", json_of(update.schema))["last-column-id"] =
        std::max(last_column_id, update.schema.highest_field_id());
    added_schema_id = update.schema.id;
  }
  void operator()(const SetCurrentSchema& update) {
    add("set-current-schema", "schema-id", update.schema_id == added_schema_id ? kLastAdded : update.schema_id);
  }
  void operator()(const AddSpec& update) {
    add("add-spec", "spec", json_of(update.spec));
    added_spec_id = update.spec.id;
  }
  void operator()(const SetDefaultSpec& update) {
    add("set-default-spec", "spec-id", update.spec_id == added_spec_id ? kLastAdded : update.spec_id);
  }
  void operator()(const AddSortOrder& update) {
    add("add-sort-order", "sort-order", json_of(update.order));
    added_order_id = update.order.id;
  }
  void operator()(const SetDefaultSortOrder& update) {
    add("set-default-sort-order", "sort-order-id", update.order_id == added_order_id ? kLastAdded : update.order_id);
  }
  void operator()(const UpgradeFormatVersion& update) {
    add("upgrade-format-version", "format-version", update.format_version);
  }
  void operator()(const AddSnapshot& update) { add("add-snapshot", "snapshot", json_of(update.snapshot)); }
  void operator()(const SetRef& update) {
    SnapshotRef ref = update.ref;
    ref.other_keys.clear();
    add("set-snapshot-ref", "ref-name", update.name).update(json_of(ref));
  }
  void operator()(const RemoveRef& update) { add("remove-snapshot-ref", "ref-name", update.name); }
  void operator()(const RemoveSnapshots& update) {
    // Servers on older Java libraries take one id in each update.
    for (const SnapshotId id : update.ids) {
      add("remove-snapshots", "snapshot-ids", Json::array({id}));
    }
  }
  void operator()(const SetProperties& update) {
    if (!update.properties.empty()) {
      add("set-properties", "updates", Json::object_t(update.properties.begin(), update.properties.end()));
    }
  }
  void operator()(const RemoveProperties& update) { add("remove-properties", "removals", update.names); }
};

}  // namespace

Json commit_json(std::span<const Requirement> requirements, std::span<const Update> updates) {
  Json json;
  Json& required = json["requirements"] = Json::array();
  UpdateWriter writer;
  for (const Requirement& requirement : requirements) {
    required.push_back(std::visit(RequirementWriter(), requirement));
    if (const auto* last = std::get_if<AssertLastColumnId>(&requirement)) {
      writer.last_column_id = last->last_column_id;
    }
  }
  for (const Update& update : updates) {
    std::visit(writer, update);
  }
  json["updates"] = std::move(writer.updates);
  return json;
}

Json creation_json(const TableMetadata& metadata) {
  UpdateWriter writer;
  writer.add("assign-uuid", "uuid", metadata.uuid);
  writer(UpgradeFormatVersion{metadata.format_version});
  writer(AddSchema{metadata.schema()});
  writer(SetCurrentSchema{metadata.current_schema_id});
  writer(AddSpec{metadata.spec()});
  writer(SetDefaultSpec{metadata.default_spec_id});
  writer(AddSortOrder{metadata.sort_order()});
  writer(SetDefaultSortOrder{metadata.default_sort_order_id});
  writer.add("set-location", "location", metadata.location);
  writer(SetProperties{metadata.properties});
  Json json;
  json["requirements"][0]["type"] = "assert-create";
  json["updates"] = std::move(writer.updates);
  return json;
}

}  // namespace floeline::iceberg
