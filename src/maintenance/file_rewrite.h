#pragma once

#include "exec/rows.h"
#include "iceberg/manifests/file_changes.h"
#include "iceberg/planning/scan_plan.h"

namespace floeline::maintenance {

/// What becomes of rows as their files are written again.
struct RowEdits {
  /// The columns to read, one for each of the table's, if those have other types. A value that does not fit is Input.
  std::optional<iceberg::Schema> stored;
  /// Is given each batch with more columns after the table's, of which the last two are `_file` and `_pos`.
  std::function<exec::Batch(const exec::Batch&)> edit;
};

/// The files in order, in groups whose rows can be held at once.
std::vector<std::vector<iceberg::LiveFile>> in_groups(const iceberg::TableMetadata& metadata,
                                                      std::vector<iceberg::LiveFile> files);

/// Writes the live rows of the files again, in the table's current schema, partitioning and order, and with their
/// lineage. It commits nothing.
iceberg::FileChanges rewrite_files(const Context& context, const iceberg::Table& table,
                                   std::vector<iceberg::LiveFile> files, const RowEdits& edits = {});

/// Whether each of the files is in `now`, with the same deletes.
bool are_unchanged(std::span<const iceberg::LiveFile> files, std::span<const iceberg::LiveFile> now);

/// The rows as rewrite_files() converts them. Reading them throws Input if a value does not fit.
exec::RowSourcePtr retyped_columns(exec::RowSourcePtr rows, std::vector<iceberg::Field> fields,
                                   const std::string& table);

}  // namespace floeline::maintenance
