#pragma once

// The changes of schema that widening cannot make: a field that goes, or whose name passes to a field of another type.

#include "iceberg/metadata/updates.h"
#include "iceberg/types/schema_evolution.h"

namespace floeline::iceberg {

/// A column or a struct's member that some rows lack, or have in another type.
struct Difference {
  Field field;
  /// From the top-level column down, joined with dots.
  std::string name;
  /// None if they lack it.
  std::optional<Type> incoming;
};

/// For a schema that evolve() has widened to `incoming`. A list or a map whose items differ in type differs as a whole.
std::vector<Difference> differences(const Schema& schema, std::span<const Field> incoming);

/// Drops the field, or puts an optional one with fresh ids in its place.
void resolve(Evolution& evolution, const Difference& difference);

/// `schema` with the fields that `earlier` had under the same names, wherever a name has passed to another field since.
/// Files of that time are read in it.
Schema with_earlier_types(Schema schema, const Schema& earlier);

/// `schema` with the fields of `earlier` that it lacks, optional and in their old places.
Schema with_dropped_fields(Schema schema, const Schema& earlier);

/// The updates that must follow making `schema` current: the sort order follows a field that is replaced and loses one
/// that is dropped, and the properties of a dropped field go.
std::vector<Update> layout_updates_for(const TableMetadata& metadata, const Schema& schema);

}  // namespace floeline::iceberg
