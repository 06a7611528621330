#pragma once

#include "maintenance/rewrite.h"
#include "pipeline/environment.h"

namespace floeline::lifecycle {

/// One of the tables that Floeline keeps beside a target.
struct Side {
  enum class Kind : std::uint8_t { Quarantine, Waiting, State, Files, KeptRows, Erased, Sequences, Tombstones, Events };

  Kind kind = Kind::Quarantine;
  /// What its name has after the target's.
  std::string suffix;
  maintenance::Subject subject;

  /// Whether it has some of the target's own columns.
  [[nodiscard]] bool shares_columns() const { return kind >= Kind::Sequences; }
};

/// Throws NotFound.
maintenance::Subject subject_of(const pipeline::Environment& environment, const config::TableRef& name);

/// Those that exist, in the order of their kinds. Someone else's table that happens to have such a name is left out.
std::vector<Side> side_tables_of(catalog::Catalog& catalog, const catalog::TableName& name);

/// The pipelines that have published to the table.
std::vector<std::string> writers_of(const iceberg::TableMetadata& metadata);

/// Sets or, given an empty `command`, clears pipeline::kUnfinishedProperty.
void mark_unfinished(const Context& context, maintenance::Subject& subject, const std::string& command);

}  // namespace floeline::lifecycle
