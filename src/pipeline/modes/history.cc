#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "config/columns.h"
#include "data/columns/change_type.h"
#include "pipeline/modes/version_tables.h"
#include "pipeline/plan/target_plan.h"

// `write: history`: each row is an event, and the table holds every version of its row (SCD type 2).

namespace floeline::pipeline {
namespace {

std::vector<int> tracked_columns(const TargetTable& target, const std::vector<int>& compared) {
  std::vector<int> columns;
  for (const std::string& name : target.config().track) {
    columns.push_back(config::column_index(target.schema(), name, "tracked", target.name()));
  }
  return columns.empty() ? compared : columns;
}

/// Whether its changes are those of a table's own rows, and not a log of events that says itself what is deleted.
bool mirrors_table(const TargetPlan& plan) {
  const auto has_identifier = [](const sources::VersionedInput* input) {
    return input->use.reads_changes && !input->identifier().empty();
  };
  return std::ranges::any_of(plan.versioned_inputs(), has_identifier) &&
         !plan.names().computes(data::kChangeTypeColumn);
}

class History final : public WriteMode {
 public:
  History()
      : WriteMode("history", {.replaces_rows = true, .applies_changes = true, .keeps_versions = true},
                  "starts a version for each row of the query's result that differs") {}

  data::MergeRules merge_rules(const TargetPlan& plan) const override {
    const TargetTable& target = plan.target;
    data::HistoryRules history{
        .valid_from = config::column_index(target.schema(), sources::kValidFromColumn, "history", target.name()),
        .valid_to = config::column_index(target.schema(), sources::kValidToColumn, "history", target.name()),
        .sequence = target.sequence()};
    std::vector<int> compared = compared_columns(plan);
    std::erase_if(compared, [&](int column) { return column == history.valid_from || column == history.valid_to; });
    history.tracked = tracked_columns(target, compared);
    history.rows_return = plan.reads_batches() ? mirrors_table(plan) : !target.applies_changes();
    return {.identifier = target.identifier(),
            .compared = std::move(compared),
            .sequence = target.sequence(),
            // A row that leaves a table, or a whole result, does not say when.
            .deletes_yield = !plan.reads_batches(),
            .deletes_lack_sequence = !plan.reads_batches() || history.rows_return,
            .lacked_by_part = target.lacked_by_part(),
            .history = std::move(history)};
  }

  void check_settings(const sources::TargetInfo& target) const override {
    if (target.identifier.empty()) {
      throw Error(ErrorKind::Config, "The history in {} needs an identifier, and the table has none", target.name())
          .with_hint("Name the columns that identify a row with identifier (--identifier).");
    }
    if (target.config.patches) {
      throw Error(ErrorKind::Config, "The history in {} cannot be made from patches", target.name())
          .with_hint("Patch a table of current rows, and keep the history of that.");
    }
    for (const config::Audit& audit : target.config.audits) {
      if (audit.on_fail == config::OnFail::Quarantine && std::holds_alternative<config::ReferencesAudit>(audit.rule)) {
        throw Error(ErrorKind::Config, "The history in {} cannot make events wait for what they refer to",
                    target.name())
            .with_hint("Give the audit {} on_fail: warn or fail.", printable(audit.name));
      }
    }
  }

  void check_query(const TargetPlan& plan) const override {
    if (plan.target.holds_rows() && plan.target.changes_sequence()) {
      throw Error(ErrorKind::Config, "The versions in {} are in the order of another sequence column",
                  plan.target.name())
          .with_hint("Keep sequence_by as it was, or start a new table.");
    }
  }

  std::optional<sources::Obstacle> why_recompute(const RunContext& /*run_context*/,
                                                 const TargetPlan& plan) const override {
    return plan.previous->logic != plan.logic ? std::optional(logic_changed(plan)) : std::nullopt;
  }

  std::unique_ptr<SideTables> side_tables(const Environment& environment, const RunIdentity& run,
                                          const TargetTable& target, Intent& intent) const override {
    return std::make_unique<VersionTables>(environment, run, target, intent);
  }
};

}  // namespace

const WriteMode& history_mode() {
  static const History mode;
  return mode;
}

}  // namespace floeline::pipeline
