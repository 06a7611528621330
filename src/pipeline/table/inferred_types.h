#pragma once

// A type that Floeline inferred from files or records widens when later values need it, and a declared one never does.
// A table property tells them apart. docs/stored-state.md gives the form.

#include "iceberg/types/schema_difference.h"
#include "pipeline/table/write_rules.h"
#include "sources/input.h"

namespace floeline::pipeline {

constexpr const char* kInferredTypesProperty = "floeline.inferred";

/// Rows that a target makes from files or records.
struct InferredRows {
  sources::BatchColumns columns;
  sources::TargetInfoPtr target;
};

/// Throws Corrupt if the property is damaged, or from a later release.
sources::InferredTypes stored_inferred_types(const iceberg::TableMetadata& metadata, const commit::TableState& state,
                                             const Writer& writer);

/// Without the columns that the table cannot give a new field for.
sources::InferredTypes widenable_types(const iceberg::TableMetadata& metadata, sources::InferredTypes types,
                                       std::span<const std::string> identifier);

/// Whether the rows' type holds all that the stored one does, and differs only because their source's has widened.
bool is_widening(const iceberg::Schema& stored, const iceberg::Difference& difference, const InferredRows& rows);

/// The property once `incoming` has taken the table from its `stored` columns to `schema`. Nothing if it stays as it
/// is.
std::optional<std::string> record_inferred_types(const iceberg::TableMetadata& metadata, sources::InferredTypes types,
                                                 std::vector<iceberg::Field> stored, const iceberg::Schema& schema,
                                                 const iceberg::Schema& incoming,
                                                 const std::optional<InferredRows>& rows);

}  // namespace floeline::pipeline
