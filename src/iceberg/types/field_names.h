#pragma once

#include "iceberg/types/schema.h"

namespace floeline::iceberg {

/// A field with its full dotted name.
struct NamedField {
  /// From the top-level column down, joined with dots: "tags.element.label".
  std::string name;
  const Field* field = nullptr;
};

/// Every field at every depth, parents first.
std::vector<NamedField> named_fields(const Schema& schema);

/// Whether the field exists, is not nested itself, and lies in no list or map.
bool has_one_value_per_row(const Schema& schema, FieldId id);

}  // namespace floeline::iceberg
