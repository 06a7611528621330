#pragma once

#include "app/queries/read_commands.h"

namespace floeline::app {

struct HistoryOptions {
  /// A table's name or a metadata file.
  std::string table;
};

/// A row for each snapshot that the table keeps, the oldest first.
exec::RowStream history(const pipeline::Environment& environment, const HistoryOptions& options);

}  // namespace floeline::app
