#pragma once

// What becomes of a table's schema when a writer's rows differ from it. docs/pipelines.md has the table of cases.

#include "pipeline/table/given_columns.h"
#include "pipeline/table/inferred_types.h"

namespace floeline::pipeline {

/// For each part of an input, in order, the columns that it lacks. A column that is in none of the lists and not among
/// the rows is NULL there, as a field is that a JSON record leaves out.
using LackedColumns = std::vector<std::vector<std::string>>;

struct SchemaChange {
  iceberg::Evolution evolution;
  /// Whether a field is dropped or replaced, which readers may not survive, and only a whole recompute makes good.
  bool replaces_fields = false;
  /// Whether those fields only widen, and keep their values.
  bool widens_fields = false;
  /// The table property that records what the rows give.
  std::pair<std::string, std::string> record;
};

struct IncomingRows {
  const iceberg::Schema& columns;
  /// Null if they lack exactly the columns that they do not have.
  const LackedColumns* lacked = nullptr;
  std::span<const std::string> identifier;
  /// Null unless their types come from files or records.
  const InferredRows* inferred = nullptr;
  /// A column is to take their type, whatever it has, and keep its values.
  bool retypes = false;
};

/// Throws Config if `on_schema_change` or the table's keys forbid it.
SchemaChange schema_change_for(const iceberg::TableMetadata& metadata, const config::Target& config,
                               const Writer& writer, const GivenColumns& given, const IncomingRows& rows);

/// "identifier", "partitioning", or empty. Other engines cannot read a table whose older specs lack their columns.
std::string_view key_role_of(const iceberg::TableMetadata& metadata, const iceberg::Field& field,
                             std::span<const std::string> identifier);

/// The id under which the schema is, or will be, in the table.
int schema_id_for(const iceberg::TableMetadata& metadata, const iceberg::Schema& schema);

}  // namespace floeline::pipeline
