#pragma once

#include "pipeline/environment.h"
#include "pipeline/result.h"
#include "sources/files/files_source.h"

namespace floeline::pipeline {

struct LoadOptions {
  /// Its `write` defaults to upsert where there is an identifier, and otherwise to append.
  config::Target target;
  std::vector<std::string> files;
  sources::FileFormat format;
  /// Appends files even if they were appended before.
  bool again = false;
  /// Takes the table to hold the files that the copy of the state in its properties lists.
  bool trusts_mirror = false;
  /// Makes its sequence column and on_update, or their absence, the table's.
  bool replaces_rules = false;
};

/// Publishes files into any table, as a pipeline with one source and no query. Unlike other pipelines it may write
/// beside any writer, and never owns the table.
RunResult load(const Environment& environment, const LoadOptions& options);

}  // namespace floeline::pipeline
