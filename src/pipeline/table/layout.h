#pragma once

#include "base/context.h"
#include "catalog/catalog.h"
#include "config/pipeline.h"

// A pipeline file's `partition_by`, `sort_by`, `stats_columns` and `properties`, and how its table comes to have them.
// The table records what each pipeline last asked for. So only an edit of the file changes it, and a key that is taken
// out is undone.

namespace floeline::pipeline {

std::string layout_property(const std::string& pipeline);

/// That property's value. Empty if the target asks for nothing.
std::string layout_record(const config::Target& config);

struct LayoutChange {
  /// One phrase for each difference. If there is none, there is nothing to commit.
  std::vector<std::string> phrases;
  catalog::TableCommit commit;
};

/// Throws Config if a term names a column that the table's current schema lacks.
LayoutChange layout_change_for(const Context& context, const iceberg::TableMetadata& metadata,
                               const catalog::Abilities& abilities, const std::string& pipeline,
                               const config::Target& config);

/// These add to the change whatever makes the terms the table's own.
void partition_by(const iceberg::TableMetadata& metadata, std::span<const std::string> terms, LayoutChange& change);
void sort_by(const iceberg::TableMetadata& metadata, std::span<const std::string> terms, LayoutChange& change);

/// Throws Config if a property that the table did not have `before` is Floeline's own record, or has a value with which
/// it could not be written.
void check_properties(const Context& context, const iceberg::TableMetadata& draft, const iceberg::Properties& before);

}  // namespace floeline::pipeline
