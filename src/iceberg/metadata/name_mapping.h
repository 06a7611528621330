#pragma once

#include "iceberg/metadata/metadata.h"

namespace floeline::iceberg {

/// Gives ids to the columns of files that were written without any.
struct MappedField {
  std::optional<FieldId> id;
  std::vector<std::string> names;
  std::vector<MappedField> fields;
};

using NameMapping = std::vector<MappedField>;

constexpr const char* kNameMappingProperty = "schema.name-mapping.default";

/// The table's mapping, or an empty one. Throws Corrupt if it does not parse.
NameMapping name_mapping_of(const TableMetadata& metadata);

/// Adds `schema`'s new fields to `mapping`, and returns the result as the value of kNameMappingProperty.
std::string serialize_extended(NameMapping mapping, const Schema& schema);

}  // namespace floeline::iceberg
