#pragma once

// The commands that give rows. Each stream keeps alive whatever it reads from.

#include "app/queries/query_binder.h"
#include "app/table_address.h"
#include "data/changes/row_diff.h"
#include "exec/processor.h"
#include "io/mapped_storage.h"
#include "pipeline/environment.h"

namespace floeline::app {

struct ScanOptions {
  /// A table's name or a metadata file.
  std::string table;
  /// A branch, a tag, a snapshot's id or a time.
  std::optional<std::string> ref;
  std::vector<io::PathMapping> mappings;
  std::vector<std::string> columns;
  std::optional<std::string> where;
  /// Adds `_row_id` and `_last_updated_sequence_number`.
  bool with_lineage = false;
};

exec::RowStream scan(const pipeline::Environment& environment, const ScanOptions& options);

struct ChangesOptions {
  std::string table;
  /// By default from the empty table, and to main.
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::vector<std::string> identifier;
  std::vector<io::PathMapping> mappings;
  /// Puts each identifier's changes together. Otherwise all removals come before all additions.
  bool sorts = false;
};

exec::RowStream changes(const pipeline::Environment& environment, const ChangesOptions& options);

struct SqlOptions {
  std::string query;
  QueryScope scope;
  /// Where the query's first line is, for errors.
  std::string place;
};

exec::RowStream query(const pipeline::Environment& environment, const SqlOptions& options);

// What those have in common with a query's tables.

/// Unless the table has a column of that name.
void add_metadata_column(iceberg::Schema& schema, iceberg::FieldId id);
data::RowDiff read_changes(const pipeline::Environment& environment, const iceberg::Table& table,
                           const ChangesOptions& options);
TableVersion version_to_read(const pipeline::Environment& environment, const iceberg::Table& table,
                             const std::optional<std::string>& ref);

}  // namespace floeline::app
