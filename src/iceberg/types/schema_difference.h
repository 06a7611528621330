#pragma once

// Schema changes that widening cannot make: dropping a field, or replacing it with a namesake of another type.

#include "iceberg/metadata/updates.h"
#include "iceberg/types/schema_evolution.h"

namespace floeline::iceberg {

/// A column or struct member that the incoming rows lack, or have in another type.
struct Difference {
  Field field;
  /// From the top-level column down, joined with dots.
  std::string name;
  /// The field's type in the incoming rows. Empty if they lack the field.
  std::optional<Type> incoming;
};

/// The differences that remain after evolve() has widened `schema` to `incoming`. A list or a map whose items differ in
/// type counts as one difference.
std::vector<Difference> differences(const Schema& schema, std::span<const Field> incoming);

/// Drops the field or, if its type differs, replaces it with an optional field that has fresh ids.
void resolve(Evolution& evolution, const Difference& difference);

/// `schema`, with each field that has replaced one of the same name since `earlier` changed back to that earlier field.
/// Files written under `earlier` are read with this schema.
Schema with_earlier_types(Schema schema, const Schema& earlier);

/// The field of an earlier schema that has become the column with this id, through any renames and changes of type.
std::optional<FieldId> predecessor_of(const TableMetadata& metadata, FieldId id, int schema_id);

/// `schema` with the fields of `earlier` that it lacks, optional and in their old places.
Schema with_dropped_fields(Schema schema, const Schema& earlier);

/// The updates that must accompany making `schema` current. The sort order switches to a replaced field's successor and
/// loses a dropped field, and the table properties of a dropped field are removed.
std::vector<Update> layout_updates_for(const TableMetadata& metadata, const Schema& schema);

}  // namespace floeline::iceberg
