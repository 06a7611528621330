#include "iceberg/metadata/metadata_checks.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/types/field_names.h"

namespace floeline::iceberg {
namespace {

bool reads_source(const Transform& transform) {
  return transform.kind != Transform::Kind::Void && transform.kind != Transform::Kind::Unknown;
}

void check_fields(const std::vector<Field>& fields, int depth, std::set<FieldId>& ids, ErrorKind kind) {
  std::set<std::string_view> names;
  for (const Field& field : fields) {
    if (depth > kMaxTypeDepth) {
      throw Error(kind, "Field '{}' is nested more than {} levels deep", printable(field.name), kMaxTypeDepth);
    }
    if (field.id < 0 || field.id > kMaxFieldId || !ids.insert(field.id).second) {
      throw Error(kind, "Field '{}' has the id {}, which is taken or reserved", printable(field.name), field.id);
    }
    if (!names.insert(field.name).second) {
      throw Error(kind, "Two fields are named '{}'", printable(field.name));
    }
    check_fields(field.type.fields, depth + 1, ids, kind);
  }
}

void check_schema(const Schema& schema, ErrorKind kind) {
  std::set<FieldId> ids;
  check_fields(schema.fields, 1, ids, kind);
  for (const FieldId id : schema.identifier_ids) {
    if (!ids.contains(id)) {
      throw Error(kind, "Identifier field {} is not in schema {}", id, schema.id);
    }
  }
}

void check_identifier(const Schema& schema, FieldId id) {
  const std::vector<const Field*> path = schema.path_to(id);
  const Field& field = *path.back();
  if (!has_one_value_per_row(schema, id) || field.type.is_floating() || !Transform().accepts(field.type) ||
      !std::ranges::all_of(path, &Field::required)) {
    throw Error(ErrorKind::Config, "Column '{}' ({}) cannot be an identifier", printable(field.name),
                printable(to_string(field.type)))
        .with_hint("An identifier is required, and is neither nested, a float nor a double.");
  }
}

template <typename Item>
void check_unique_ids(const std::vector<Item>& items, std::string_view what) {
  std::set<int> ids;
  for (const Item& item : items) {
    if (!ids.insert(item.id).second) {
      throw Error(ErrorKind::Corrupt, "Two {} have the id {}", what, item.id);
    }
  }
}

void check_spec(const PartitionSpec& spec) {
  std::set<FieldId> ids;
  for (const PartitionField& field : spec.fields) {
    if (!ids.insert(field.field_id).second) {
      throw Error(ErrorKind::Corrupt, "Partition spec {} has the field id {} twice", spec.id, field.field_id);
    }
  }
}

// Checks the default spec or sort order only, since older ones can outlive their columns or those columns' types.
template <typename TransformedField>
void check_sources(const std::vector<TransformedField>& fields, const Schema& schema) {
  if (fields.size() > kMaxTransformedFields) {
    throw Error(ErrorKind::Corrupt, "The table is partitioned or sorted by more than {} fields", kMaxTransformedFields);
  }
  for (const TransformedField& field : fields) {
    const Field* source = schema.find(field.source_id);
    if (source != nullptr && reads_source(field.transform) &&
        (!has_one_value_per_row(schema, source->id) || !field.transform.accepts(source->type))) {
      throw Error(ErrorKind::Corrupt, "The transform {} does not apply to column '{}' ({})",
                  field.transform.to_string(), printable(source->name), printable(to_string(source->type)));
    }
  }
}

void check_history(const TableMetadata& metadata) {
  // Each snapshot is marked by the first walk that reaches it. A walk that meets its own mark has found a cycle.
  std::unordered_map<SnapshotId, SnapshotId> reached_from;
  reached_from.reserve(metadata.snapshots.size());
  for (const Snapshot& snapshot : metadata.snapshots) {
    const SnapshotId id = snapshot.id;
    if (snapshot.sequence_number > metadata.last_sequence_number) {
      throw Error(ErrorKind::Corrupt, "Snapshot {} has the sequence number {}, past the table's last, {}", id,
                  snapshot.sequence_number, metadata.last_sequence_number);
    }
    const Snapshot* step = &snapshot;
    while (step != nullptr && reached_from.emplace(step->id, id).second) {
      step = metadata.snapshot(step->parent_id);
    }
    if (step != nullptr && reached_from[step->id] == id) {
      throw Error(ErrorKind::Corrupt, "Snapshot {} is its own ancestor", step->id);
    }
  }
  for (const auto& [name, ref] : metadata.refs) {
    if (!metadata.snapshots.contains(ref.snapshot_id)) {
      throw Error(ErrorKind::Corrupt, "The ref '{}' names snapshot {}, which does not exist", printable(name),
                  ref.snapshot_id);
    }
    if (ref.is_tag && name == kMainBranch) {
      throw Error(ErrorKind::Corrupt, "The ref 'main' is a tag");
    }
  }
}

}  // namespace

void check_consistent(const TableMetadata& metadata) {
  check_unique_ids(metadata.schemas, "schemas");
  check_unique_ids(metadata.specs, "partition specs");
  check_unique_ids(metadata.sort_orders, "sort orders");
  for (const Schema& schema : metadata.schemas) {
    check_schema(schema, ErrorKind::Corrupt);
  }
  std::ranges::for_each(metadata.specs, check_spec);
  check_sources(metadata.spec().fields, metadata.schema());
  check_sources(metadata.sort_order().fields, metadata.schema());
  check_history(metadata);
}

void check_new_schema(const TableMetadata& metadata, const Schema& schema) {
  check_schema(schema, ErrorKind::Config);
  std::map<std::string, FieldId> ids_by_name;
  for (const auto& [name, field] : named_fields(schema)) {
    if (!ids_by_name.emplace(name, field->id).second) {
      throw Error(ErrorKind::Config, "'{}' names both a column and a nested field", printable(name))
          .with_hint("Rename one of them.");
    }
    if (metadata.format_version < 3 && (minimum_format_version(field->type) >= 3 || field->initial_default)) {
      throw Error(ErrorKind::Config, "Column '{}' ({}{}) needs format version 3", printable(name),
                  printable(to_string(field->type)), field->initial_default ? " with a default" : "")
          .with_hint("Cast the column to another type, or use a table of format version 3.");
    }
  }
  for (const FieldId id : schema.identifier_ids) {
    check_identifier(schema, id);
  }
  for (const PartitionField& field : metadata.spec().fields) {
    const auto column = ids_by_name.find(field.name);
    if (column != ids_by_name.end() && column->second != field.source_id && reads_source(field.transform)) {
      throw Error(ErrorKind::Config, "Column '{}' has the name of a partition field", printable(field.name))
          .with_hint("Rename the column.");
    }
  }
}

std::optional<FieldId> missing_source(const TableMetadata& metadata, const Schema& schema) {
  const auto missing_from = [&](const auto& fields) -> std::optional<FieldId> {
    for (const auto& field : fields) {
      if (reads_source(field.transform) && schema.find(field.source_id) == nullptr) {
        return field.source_id;
      }
    }
    return std::nullopt;
  };
  return missing_from(metadata.spec().fields).or_else([&] { return missing_from(metadata.sort_order().fields); });
}

}  // namespace floeline::iceberg
