#pragma once

#include "pipeline/environment.h"
#include "pipeline/result.h"

namespace floeline::pipeline {

struct ReplayedBatch;

/// Days since the epoch, with both ends.
struct DayRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

struct RunOptions {
  /// Recompute all of each `sync` target and take every file again, or recompute the part that passes a predicate.
  bool full = false;
  std::optional<std::string> where;
  /// Where to start on a target whose state is missing or cannot be used: "recompute", "mirror", or "SOURCE=SNAPSHOT".
  std::vector<std::string> adopt;
  /// Stops on the audited branch, for publish_staged() to go on from.
  bool stage = false;
  /// Runs a pipeline that a rollback has paused.
  bool resume = false;
  /// Makes each target's sequence_by and on_update, or their absence, its table's.
  bool replaces_rules = false;
  /// In a folder of pipelines, those with no `sync` target just run as usual under `full` and `where`.
  bool is_one_of_several = false;
  /// What `now()` is in queries and audits, in place of the time at which the run starts.
  std::optional<std::int64_t> at_ms;
  /// Whether audits that read the clock also look at targets that have nothing to publish.
  bool audits_idle_targets = true;
  /// The names of audits that do not stop this run.
  std::vector<std::string> waived;
  /// --from and --to
  std::optional<DayRange> backfill;
  /// For `floeline erase`.
  bool is_erasure = false;
  /// In place of anything new, for a pipeline of one target.
  std::shared_ptr<const ReplayedBatch> replay;
};

/// Brings the pipeline's targets up to its sources as they are now.
RunResult run(const Environment& environment, const config::Pipeline& pipeline, const RunOptions& options);

}  // namespace floeline::pipeline
