#pragma once

#include "observability/lag.h"
#include "observability/run_record.h"

namespace floeline::observability {

struct TargetStatus {
  std::string table;
  bool exists = false;
  /// When its main last moved.
  std::optional<std::int64_t> updated_ms;
  std::int64_t snapshots = 0;
  /// From main's summary, which may lack them.
  std::optional<std::int64_t> data_files;
  std::optional<std::int64_t> delete_files;
  std::optional<std::int64_t> size_bytes;
  /// The run that waits for `floeline publish`, if one does.
  std::string staged_run;
  std::vector<Lag> sinks;
};

struct PipelineStatus {
  std::string name;
  std::string file;
  std::int64_t measured_ms = 0;
  /// For each source, that of the target which is furthest behind it.
  std::vector<Lag> sources;
  std::vector<TargetStatus> targets;
  /// The newest first.
  std::vector<RunRecord> runs;
  bool has_published = false;
  /// While a rollback keeps it paused.
  std::string rolled_back_to;
  /// Why its targets or its history could not be read.
  std::optional<Error> error;

  /// The first of "paused", "failing", "unknown", "staged", "never_run", "behind" and "up_to_date" that holds.
  [[nodiscard]] std::string_view state() const;
  /// Of the sources, and then of the sinks.
  [[nodiscard]] std::vector<const Lag*> lags() const;
  /// Null if none of `runs` failed.
  [[nodiscard]] const RunRecord* last_failure() const;
  /// The first thing that could not be read or measured.
  [[nodiscard]] std::optional<Error> first_error() const;
};

/// Reads metadata, and the files of a `files:` source. It writes nothing, and a failure is in the result.
PipelineStatus measure_status(const pipeline::Environment& environment, const config::Pipeline& pipeline,
                              std::size_t runs);

Json status_json(const PipelineStatus& status);

}  // namespace floeline::observability
