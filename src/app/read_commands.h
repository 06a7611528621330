#pragma once

// The commands that give rows. Each stream keeps alive whatever it reads from.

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
  /// Further names, each as NAME=TABLE, NAME=TABLE@REF, or for net changes NAME=TABLE@FROM..TO.
  std::vector<std::string> with;
  /// The time at which to read the tables that have no REF.
  std::optional<std::string> as_of;
};

exec::RowStream query(const pipeline::Environment& environment, const SqlOptions& options);

}  // namespace floeline::app
