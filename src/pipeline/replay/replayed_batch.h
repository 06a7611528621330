#pragma once

#include "formats/files.h"
#include "pipeline/audits/quarantined_rows.h"

namespace floeline::pipeline {

/// What one run of a replay gives its one target. It has records, or rows, or neither for a recompute.
struct ReplayedBatch {
  /// To be published under replay_property(). The ids of its runs start with it.
  std::string id;
  /// Those that could not be read, and the run that set them aside if that matters.
  std::vector<formats::BadRow> records;
  std::string run_id;
  /// Those that failed an audit, the newest first.
  std::vector<QuarantinedRun> rows;

  [[nodiscard]] bool recomputes() const { return records.empty() && rows.empty(); }
};

}  // namespace floeline::pipeline
