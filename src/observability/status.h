#pragma once

#include "observability/lag.h"
#include "observability/run_record.h"

namespace floeline::observability {

// The status of a pipeline, as `floeline status`, the lag metrics and the page show it.

struct TargetStatus {
  std::string table;
  bool exists = false;
  /// When the table's current snapshot was committed.
  std::optional<std::int64_t> updated_ms;
  std::int64_t snapshots = 0;
  /// These three come from the current snapshot's summary, which may lack them.
  std::optional<std::int64_t> data_files;
  std::optional<std::int64_t> delete_files;
  std::optional<std::int64_t> size_bytes;
  /// The id of the run that waits for `floeline publish`, or empty.
  std::string staged_run;
  std::vector<Lag> sinks;
};

struct PipelineStatus {
  std::string name;
  std::string file;
  std::int64_t measured_ms = 0;
  /// For each source, the lag of the target that is furthest behind it.
  std::vector<Lag> sources;
  std::vector<TargetStatus> targets;
  /// The latest runs, the newest first.
  std::vector<RunRecord> runs;
  bool has_published = false;
  /// The run that the pipeline was rolled back to, while that keeps it paused. Otherwise empty.
  std::string rolled_back_to;
  /// Why the targets or the history could not be read.
  std::optional<Error> error;

  /// The first of "paused", "failing", "unknown", "staged", "never_run", "behind" and "up_to_date" that holds.
  [[nodiscard]] std::string_view state() const;
  /// The lags of the sources, and then those of the sinks.
  [[nodiscard]] std::vector<const Lag*> lags() const;
  /// Null if none of `runs` failed.
  [[nodiscard]] const RunRecord* last_failure() const;
  /// The first thing that could not be read or measured.
  [[nodiscard]] std::optional<Error> first_error() const;
};

/// Reads only metadata and the files of a `files:` source, and writes nothing. A failure is returned in the result.
PipelineStatus measure_status(const pipeline::Environment& environment, const config::Pipeline& pipeline,
                              std::size_t runs);

/// The run with that id or, if it has none, with that `started_ms`. Throws NotFound if its record has gone.
RunRecord find_run(const pipeline::Environment& environment, const config::Pipeline& pipeline, const std::string& id);

Json status_json(const PipelineStatus& status);

/// By a rollback. False if its targets cannot be read.
bool is_paused(const pipeline::Environment& environment, const config::Pipeline& pipeline);

}  // namespace floeline::observability
