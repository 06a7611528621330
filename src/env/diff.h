#pragma once

#include <string>
#include <vector>

#include "config/pipeline.h"
#include "data/changes/row_diff.h"
#include "pipeline/environment.h"

namespace floeline::env {

/// What would become of production's table if it were the environment's.
struct TableDiff {
  std::string table;
  std::string env_table;
  bool is_new = false;
  /// Each as "name type", or for a changed type "name old -> new".
  std::vector<std::string> added_columns;
  std::vector<std::string> removed_columns;
  std::vector<std::string> retyped_columns;
  /// In the columns that both have. Without an identifier, a changed row is one deleted and one inserted.
  data::ChangeCounts rows;
  /// Some of those rows, as a table of text.
  std::string sample;

  [[nodiscard]] bool differs() const {
    return is_new || rows.total() > 0 || added_columns.size() + removed_columns.size() + retyped_columns.size() > 0;
  }
};

/// For each target that the environment has, of a pipeline that was moved there.
std::vector<TableDiff> diff(const pipeline::Environment& environment, const config::Pipeline& pipeline);

}  // namespace floeline::env
