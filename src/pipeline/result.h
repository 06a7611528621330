#pragma once

#include <optional>
#include <vector>

#include "base/error.h"
#include "base/events.h"
#include "data/columns/change_type.h"
#include "deltas/explain.h"
#include "iceberg/metadata/table.h"
#include "sinks/report.h"

namespace floeline::pipeline {

struct TargetResult {
  std::string table;
  /// Main's snapshot after the run, whether or not the run moved it.
  std::optional<iceberg::SnapshotId> snapshot_id;
  bool is_published = false;
  /// Under --stage, the branch on which its snapshot waits.
  std::optional<std::string> branch;
  /// Why the target was recomputed. None if the run was incremental.
  std::optional<std::string> recompute_reason;
  /// Without operators unless it was worked out from deltas.
  deltas::TreeExplanation deltas;
  data::ChangeCounts counts;
  std::int64_t quarantined = 0;
  /// Whether it reused the work of a run that did not finish.
  bool is_resumed = false;
  /// It reads a topic, which has yet to give a row to create it from.
  bool awaits_records = false;
  /// As the run left it. It has no metadata if there is no such table.
  iceberg::Table stored;
};

/// What two runs in a row did, as one.
std::vector<TargetResult> sum_of(const std::vector<TargetResult>& earlier, std::vector<TargetResult> later);

struct StageTime {
  std::string name;
  /// Without the stages that ran within it, so that a run's stages add up to its duration.
  std::int64_t duration_ms = 0;
};

struct AuditResult {
  std::string table;
  std::string name;
  /// "passed", "failed", "warned", "quarantined" or "waived".
  std::string outcome;
  std::int64_t failing_rows = 0;
  /// A few of those rows, as text.
  std::vector<std::string> columns;
  std::vector<std::vector<std::optional<std::string>>> sample;
};

struct RunResult {
  std::string pipeline;
  bool is_load = false;
  /// For a rollback, the run that it returned to.
  std::optional<std::string> rolled_back_to;
  /// For a replay, how many quarantined records it tried.
  std::optional<std::int64_t> replayed;
  std::string run_id;
  std::int64_t data_bytes_read = 0;
  Traffic traffic;
  std::int64_t duration_ms = 0;
  std::vector<TargetResult> targets;
  /// Why the targets were not published. A sink's failure is in its own report.
  std::optional<Error> error;
  std::vector<sinks::Report> sinks;
  /// These three are filled in by watched().
  std::int64_t started_ms = 0;
  std::vector<StageTime> stages;
  std::vector<AuditResult> audits;

  /// "published", "staged", "up_to_date", "sink_behind", "audit_failed" or "failed".
  [[nodiscard]] std::string_view outcome() const;
  [[nodiscard]] bool is_resumed() const;
  /// Whether it did or met anything.
  [[nodiscard]] bool is_news() const;
  /// `error`, or else the sinks' failure that matters most: the first that will not pass, or the first.
  [[nodiscard]] std::optional<Error> failure() const;
};

}  // namespace floeline::pipeline
