#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/queries/query_binder.h"
#include "pipeline/result.h"

namespace floeline::app {

/// One change to a table, said in SQL. Like a load, and unlike a pipeline, it leaves no promise about the table's rows.
struct WriteCommand {
  /// Its `sql` gives the rows to add.
  config::Target target;
  QueryScope scope;
  /// They take the place of all the stored rows, and the table gets their columns.
  bool overwrites = false;
  /// They take the place of the stored rows that have their values in these columns. NULL matches nothing.
  std::vector<std::string> key;
  /// With a key: a SELECT over `incoming`, which is those rows, and `stored`, which is the ones that they match. Its
  /// result takes the place of the latter.
  std::optional<std::string> merge;
  /// Without a key: a SELECT of the stored rows to remove, which the main one may read as `removed`.
  std::optional<std::string> remove;
};

/// Publishes it in one commit, if the audits pass. If the table's rows change meanwhile, it starts again.
pipeline::RunResult write(const pipeline::Environment& environment, const WriteCommand& command);

}  // namespace floeline::app
