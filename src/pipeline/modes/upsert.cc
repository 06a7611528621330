// `write: upsert`: each row replaces or deletes the stored row with its identifier, and all others stay.

#include "pipeline/modes/ordering_tables.h"
#include "pipeline/plan/target_plan.h"
#include "pipeline/strategies/strategy.h"

namespace floeline::pipeline {
namespace {

class Upsert final : public WriteMode {
 public:
  Upsert()
      : WriteMode("upsert", {.replaces_rows = true, .applies_changes = true}, "upserts the query's whole result") {}

  data::MergeRules merge_rules(const TargetPlan& plan) const override {
    return {.identifier = plan.target.identifier(),
            // A result over whole sources repeats the rows that did not change.
            .compared = plan.reads_batches() ? std::vector<int>{} : compared_columns(plan),
            .sequence = plan.target.sequence(),
            .sequence_binds_stored = true,
            .later_wins = plan.config().patches,
            .rows_are_partial = plan.config().patches,
            .lacked_by_part = plan.target.lacked_by_part()};
  }

  void check_settings(const sources::TargetInfo& target) const override {
    if (target.identifier.empty()) {
      throw Error(ErrorKind::Config, "An upsert into {} needs an identifier, and the table has none", target.name())
          .with_hint("Name the columns that identify a row with identifier (--identifier).");
    }
  }

  std::optional<sources::Obstacle> why_recompute(const RunContext& /*run_context*/,
                                                 const TargetPlan& plan) const override {
    // A state with no time is from a release whose fingerprints cannot be compared with these.
    return plan.previous->time_ms && plan.previous->logic != plan.logic ? std::optional(logic_changed(plan))
                                                                        : std::nullopt;
  }

  std::unique_ptr<SideTables> side_tables(const Environment& environment, const RunIdentity& run,
                                          const TargetTable& target, Intent& intent) const override {
    return std::make_unique<OrderingTables>(environment, run, target, intent);
  }
};

}  // namespace

const WriteMode& upsert_mode() {
  static const Upsert mode;
  return mode;
}

}  // namespace floeline::pipeline
