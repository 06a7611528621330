#pragma once

// Past runs, for `status` and the page. Nothing that a run does depends on them.
//
// They are kept in a target's folder, written once, under names that a reader can compute from the table's snapshots,
// since some stores allow no listing:
//
//   _floeline/history/<run>.json        a run that published
//   _floeline/history/<run>-<n>.json    the nth run after it that did not, in the pipeline's first target
//
// If the table does not exist yet or cannot be reached, a failure is recorded in a file on this machine instead.

#include "observability/lag.h"
#include "observability/run_record.h"
#include "observability/stream.h"

namespace floeline::observability {

class HistoryWriter final : public Outlet {
 public:
  explicit HistoryWriter(const pipeline::Environment& environment) : environment_(environment) {}

  void run_ended(const WatchedRun& run, const pipeline::RunResult& result) override;

 private:
  /// The last run of a pipeline that this process recorded.
  struct Latest {
    std::string failure;
    std::int64_t time_ms = 0;
  };

  bool repeats_latest(const std::string& pipeline, const RunRecord& record);

  const pipeline::Environment& environment_;
  std::map<std::string, Latest> latest_;
};

/// The pipeline's latest runs, the newest first. `targets` are in the pipeline's order, and may be missing.
std::vector<RunRecord> read_history(const pipeline::Environment& environment, const config::Pipeline& pipeline,
                                    std::span<const PublishedTarget> targets, std::size_t limit);

/// The record of a run that published, which outlasts its snapshot. Nothing if `id` is no such run's.
std::optional<RunRecord> read_published_run(std::span<const PublishedTarget> targets, const std::string& id);

/// Takes the samples of rows and the texts of errors out of the records in the table's folder, and out of those that
/// this machine has for the pipelines, if `holds_values` says so of them. Gives how many it changed, or would.
std::int64_t erase_from_history(const iceberg::Table& table, std::span<const std::string> pipelines,
                                const std::function<bool(std::string_view)>& holds_values, bool is_dry_run);

/// Removes those same records.
void remove_history(const iceberg::Table& table, std::span<const std::string> pipelines);

}  // namespace floeline::observability
