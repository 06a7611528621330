#pragma once

#include "lifecycle/column_changes.h"
#include "lifecycle/report.h"
#include "pipeline/environment.h"

namespace floeline::lifecycle {

struct AlterCommand {
  config::TableRef table;
  ColumnEdits columns;
  /// No terms mean none.
  std::optional<std::vector<std::string>> partition_by;
  std::optional<std::vector<std::string>> sort_by;
  iceberg::Properties properties;
  std::vector<std::string> removed_properties;
  std::optional<int> format_version;
  std::optional<config::TableRef> rename_to;
  /// It is needed only for a new identifier, with which tombstones go.
  Consent consent = Consent::None;
};

/// Changes a table, and the tables beside it with it. Everything is checked first, and what is done already is passed
/// over, so the same command finishes after a failure. Runs stop while only a part is done.
Report alter(const pipeline::Environment& environment, const AlterCommand& command);

}  // namespace floeline::lifecycle
