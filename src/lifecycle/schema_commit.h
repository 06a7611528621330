#pragma once

#include "lifecycle/column_changes.h"
#include "maintenance/rewrite.h"

namespace floeline::lifecycle {

/// Gives the table the edits in one commit, with its rows written again if a column is replaced. `properties` are set
/// with them. Throws Input, and changes nothing, if a value does not fit or the new identifier does not tell rows
/// apart.
void commit_columns(const Context& context, maintenance::Subject& subject, const ColumnEdits& edits,
                    const iceberg::Properties& properties = {});

/// Throws what commit_columns() would about the rows.
void check_rows(const Context& context, const iceberg::Table& table, const ColumnChanges& changes);

/// The metadata as it is after the changes, apart from its snapshots.
iceberg::TableMetadata with_columns(const iceberg::TableMetadata& metadata, const ColumnChanges& changes);

}  // namespace floeline::lifecycle
