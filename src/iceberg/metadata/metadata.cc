#include "iceberg/metadata/metadata.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/metadata/metadata_checks.h"

namespace floeline::iceberg {
namespace {

template <typename Item>
const Item& with_id(const std::vector<Item>& items, int id, std::string_view what) {
  const auto found = std::ranges::find(items, id, &Item::id);
  if (found == items.end()) {
    throw Error(ErrorKind::Corrupt, "The table has no {} with the id {}", what, id);
  }
  return *found;
}

Error bad_property(std::string_view name, std::string_view value, std::string_view expected) {
  return Error(ErrorKind::Config, "The table property {} is '{}'", name, printable(value))
      .with_hint("Set it to {}.", expected);
}

// The source column's newest type that the transform accepts. Replacing a table can give a field id any new type.
Type source_type(const TableMetadata& metadata, const PartitionField& field) {
  const Field* source = metadata.schema().find(field.source_id);
  const auto is_usable = [&] {
    return source != nullptr && !source->type.is_nested() && field.transform.accepts(source->type);
  };
  for (auto older = metadata.schemas.rbegin(); !is_usable() && older != metadata.schemas.rend(); ++older) {
    source = older->find(field.source_id);
  }
  return is_usable() ? source->type : Type{};
}

}  // namespace

const Schema& TableMetadata::schema(int id) const { return with_id(schemas, id, "schema"); }

const PartitionSpec& TableMetadata::spec(int id) const { return with_id(specs, id, "partition spec"); }

const SortOrder& TableMetadata::sort_order() const {
  static const SortOrder unsorted;
  return default_sort_order_id == 0 ? unsorted : with_id(sort_orders, default_sort_order_id, "sort order");
}

const Snapshot* TableMetadata::snapshot(std::optional<SnapshotId> id) const {
  return id ? snapshots.find(*id) : nullptr;
}

const Snapshot* TableMetadata::head(std::string_view ref) const {
  const auto found = refs.find(ref);
  return found == refs.end() ? nullptr : snapshot(found->second.snapshot_id);
}

std::vector<const Snapshot*> TableMetadata::ancestry(const Snapshot* from) const {
  std::vector<const Snapshot*> line;
  for (; from != nullptr; from = snapshot(from->parent_id)) {
    ensure(line.size() <= snapshots.size(), "history has no cycle");
    line.push_back(from);
  }
  return line;
}

const Schema* TableMetadata::schema_with(FieldId id) const {
  if (schema().find(id) != nullptr) {
    return &schema();
  }
  const Schema* newest = nullptr;
  for (const Schema& other : schemas) {
    if ((newest == nullptr || other.id > newest->id) && other.find(id) != nullptr) {
      newest = &other;
    }
  }
  return newest;
}

std::vector<Type> TableMetadata::partition_types(const PartitionSpec& spec) const {
  std::vector<Type> types;
  for (const PartitionField& field : spec.fields) {
    types.push_back(field.transform.result_type(source_type(*this, field)));
    // Manifests need some type for a void field whose column is gone, and the specification allows int.
    if (field.transform.kind == Transform::Kind::Void && types.back().id == TypeId::Unknown) {
      types.back().id = TypeId::Int;
    }
  }
  return types;
}

std::string TableMetadata::property(std::string_view name, std::string_view fallback) const {
  const auto found = properties.find(name);
  return found == properties.end() ? std::string(fallback) : found->second;
}

std::int64_t TableMetadata::integer_property(std::string_view name, std::int64_t fallback) const {
  const std::string text = property(name, std::to_string(fallback));
  if (const auto number = parse_integer(trim(text))) {
    return *number;
  }
  throw bad_property(name, text, "a whole number");
}

bool TableMetadata::boolean_property(std::string_view name, bool fallback) const {
  const std::string text = to_lower(trim(property(name, fallback ? "true" : "false")));
  if (text != "true" && text != "false") {
    throw bad_property(name, text, "true or false");
  }
  return text == "true";
}

std::string TableMetadata::data_location(std::string_view relative_path) const {
  return join_location(property("write.data.path", join_location(location, "data")), relative_path);
}

std::string TableMetadata::metadata_location(std::string_view file_name) const {
  return join_location(property("write.metadata.path", join_location(location, "metadata")), file_name);
}

std::string join_location(std::string_view folder, std::string_view name) {
  return fmt::format("{}/{}", folder.substr(0, folder.find_last_not_of('/') + 1), name);
}

TableMetadata new_table_metadata(const TableDefinition& definition, std::string uuid, std::string location,
                                 std::int64_t now_ms) {
  if (definition.format_version != 2 && definition.format_version != 3) {
    throw Error(ErrorKind::Config, "Cannot create a table of format version {}", definition.format_version)
        .with_hint("Choose 2 or 3.");
  }
  TableMetadata metadata{
      .format_version = definition.format_version,
      .uuid = std::move(uuid),
      .location = std::move(location),
      .last_updated_ms = now_ms,
      .last_column_id = definition.schema.highest_field_id(),
      .schemas = {definition.schema},
      .current_schema_id = definition.schema.id,
      .specs = {definition.spec},
      .default_spec_id = definition.spec.id,
      .sort_orders = {definition.sort_order},
      .default_sort_order_id = definition.sort_order.fields.empty() ? 0 : std::max(definition.sort_order.id, 1),
      .properties = definition.properties};
  metadata.sort_orders.front().id = metadata.default_sort_order_id;
  for (const PartitionField& field : definition.spec.fields) {
    metadata.last_partition_id = std::max(metadata.last_partition_id, field.field_id);
  }
  // Other engines take the version as a property, and never store it as one.
  if (metadata.integer_property("format-version", metadata.format_version) != metadata.format_version) {
    throw Error(ErrorKind::Config, "The property format-version contradicts the format version, {}",
                metadata.format_version)
        .with_hint("Remove the property, and set format_version instead.");
  }
  metadata.properties.erase("format-version");
  check_new_schema(metadata, definition.schema);
  try {
    check_consistent(metadata);
    check_writable(metadata);
  } catch (const Error& error) {
    throw Error(ErrorKind::Config, "{}", error.message());
  }
  return metadata;
}

void check_writable(const TableMetadata& metadata) {
  check_readable(metadata);
  if (metadata.format_version < 2) {
    throw Error(ErrorKind::Unsupported, "Tables of format version 1 can be read but not written")
        .with_hint("Upgrade it with `floeline alter TABLE --format-version 2`.");
  }
  for (const PartitionField& field : metadata.spec().fields) {
    if (field.transform.kind == Transform::Kind::Unknown) {
      throw Error(ErrorKind::Unsupported, "Partition field '{}' has the unknown transform {}", printable(field.name),
                  printable(field.transform.to_string()))
          .with_hint("The table can be read. To write to it, change its partitioning.");
    }
  }
  if (const auto id = missing_source(metadata, metadata.schema())) {
    throw Error(ErrorKind::Unsupported, "The table is partitioned or sorted by field {}, which is not in its schema",
                *id)
        .with_hint("Remove that field from the partitioning or the sort order.");
  }
}

void check_readable(const TableMetadata& metadata) {
  if (metadata.properties.contains("encryption.key-id")) {
    throw Error(ErrorKind::Unsupported, "The table is encrypted, which Floeline does not support")
        .with_hint("Copy it to a table without encryption, with an engine that holds its keys.");
  }
}

}  // namespace floeline::iceberg
