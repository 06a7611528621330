#pragma once

#include "app/maintain_command.h"
#include "pipeline/result.h"

namespace floeline::app {

/// The maintenance of targets and the tables beside them: what they ask for, and what is due unasked. It follows a
/// whole round, so that no pipeline waits for it, and so that the targets' readers have set their pins.
class TargetUpkeep {
 public:
  /// With `runs_aside` it has threads of its own, so that a long compaction does not hold up the next batches.
  TargetUpkeep(const pipeline::Environment& environment, std::span<const config::Pipeline> pipelines, bool runs_aside);
  ~TargetUpkeep();

  /// Reports on the caller's thread.
  void after_round(std::span<const pipeline::RunResult> results, const MaintenanceReporter& report);

 private:
  struct Aside;
  struct Tables {
    Upkeep target;
    std::vector<std::pair<config::TableRef, Upkeep>> sides;
  };
  using Results = std::vector<maintenance::MaintenanceResult>;

  struct Job {
    const config::Target* target = nullptr;
    std::optional<config::Spark> spark;
    iceberg::Table table;
    /// Null unless the maintenance that it asks for is due.
    Tables* asked = nullptr;
    /// False if a commit in between would undo its work.
    bool may_run_aside = true;
    bool is_expiry_overdue = false;
  };

  Tables* asked_if_due(const config::Target& target, const std::optional<config::Spark>& spark);
  std::vector<Job> find_due(std::span<const pipeline::RunResult> results);
  static Results maintain(const pipeline::Environment& environment, std::span<const Job> jobs);
  void tell(const Results& results, const MaintenanceReporter& report);

  const pipeline::Environment& environment_;
  std::span<const config::Pipeline> pipelines_;
  std::map<const config::Target*, Tables> tables_;
  /// After a failure, what is due would be tried again in every round.
  std::int64_t paused_until_ms_ = 0;
  std::unique_ptr<Aside> aside_;
};

}  // namespace floeline::app
