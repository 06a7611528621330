#pragma once

#include "pipeline/environment.h"
#include "pipeline/result.h"

namespace floeline::pipeline {

struct LoadOptions {
  /// Its `write` defaults to upsert where there is an identifier, and otherwise to append.
  config::Target target;
  std::vector<std::string> files;
  std::vector<iceberg::Field> columns;
  io::TextOptions text;
  bool quarantine_bad_rows = false;
  /// Appends files even if they were appended before.
  bool again = false;
  /// Takes the table to hold the files that the copy of the state in its properties lists.
  bool trusts_mirror = false;
  /// Makes its sequence column and on_update, or their absence, the table's.
  bool replaces_rules = false;
};

/// Publishes files into any table.
RunResult load(const Environment& environment, const LoadOptions& options);

}  // namespace floeline::pipeline
