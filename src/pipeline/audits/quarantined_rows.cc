#include "pipeline/audits/quarantined_rows.h"

#include <algorithm>
#include <ranges>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "pipeline/audits/json_rows.h"
#include "pipeline/audits/waiting_list.h"
#include "pipeline/plan/target_plan.h"
#include "pipeline/publish/side_table.h"

namespace floeline::pipeline {
namespace {

/// A rollback leaves the quarantine table alone, so it is read as it was at the run that was returned to.
const iceberg::Snapshot* quarantine_snapshot(const RunContext& run_context, const TargetPlan& plan,
                                             const TargetTable& side) {
  const std::string& goal = plan.previous->rolled_back_to;
  const iceberg::Snapshot* published =
      goal.empty() ? nullptr : snapshot_of_run(plan.target, run_context.run.pipeline, goal);
  return published == nullptr ? side.head()
                              : snapshot_beside(*side.table().metadata, *plan.target.table().metadata, *published,
                                                run_context.run.pipeline);
}

/// Finds out what became of one run's rows.
class LaterChanges {
 public:
  LaterChanges(const RunContext& run_context, const TargetPlan& plan, const std::string& run_id)
      : run_context_(run_context),
        plan_(plan),
        target_(plan.target),
        snapshot_(snapshot_of_run(target_, run_context.run.pipeline, run_id)) {}

  [[nodiscard]] const iceberg::Schema& schema() const {
    return snapshot_ != nullptr && snapshot_->schema_id ? metadata().schema(*snapshot_->schema_id) : target_.schema();
  }

  /// The rows that nothing has overtaken since. Null if that cannot be told.
  exec::Batch sift(exec::Batch rows) {
    if (was_rolled_back()) {
      return nullptr;
    }
    if (!plan_.mode->traits.replaces_rows || (plan_.mode->traits.keeps_versions && target_.sequence())) {
      return rows;
    }
    const data::RowDiff published =
        run_context_.engine().local().net_changes(target_.table(), snapshot_, target_.head(), target_.schema(), {}, {});
    exec::Batch left = without_superseded(rows, target_, published.all());
    // Tombstones then tell of the deletes.
    if (const data::MergeRules rules = plan_.merge_rules(); rules.sequence && !rules.deletes_lack_sequence) {
      return left;
    }
    // With the run's snapshot gone, a stored row may as well be the older one.
    return snapshot_ == nullptr && left->num_rows() < rows->num_rows() ? nullptr : without_deleted(left);
  }

  /// What the run itself wrote. Null if its snapshot has expired.
  [[nodiscard]] exec::RowSourcePtr own_changes() const {
    const iceberg::Snapshot* parent = snapshot_ == nullptr ? nullptr : metadata().snapshot(snapshot_->parent_id);
    return snapshot_ == nullptr ? nullptr
                                : run_context_.engine()
                                      .local()
                                      .net_changes(target_.table(), parent, snapshot_, target_.schema(), {}, {})
                                      .all();
  }

 private:
  [[nodiscard]] const iceberg::TableMetadata& metadata() const { return *target_.table().metadata; }

  /// The input of a run that was undone has been read again since.
  [[nodiscard]] bool was_rolled_back() const {
    for (const iceberg::Snapshot* later : metadata().ancestry(snapshot_ == nullptr ? nullptr : target_.head())) {
      if (later == snapshot_) {
        break;
      }
      const commit::TableState state = commit::read_state(metadata(), later);
      const commit::PipelineState* own = state.find(run_context_.run.pipeline);
      if (own != nullptr && !own->rolled_back_to.empty()) {
        const iceberg::Snapshot* goal = snapshot_of_run(target_, run_context_.run.pipeline, own->rolled_back_to);
        if (goal == nullptr || goal->sequence_number < snapshot_->sequence_number) {
          return true;
        }
      }
    }
    return false;
  }

  /// The delete of a row that was never published left no trace in the target, so the sources are asked.
  exec::Batch without_deleted(exec::Batch rows) {
    const commit::TableState state = commit::read_state(metadata(), snapshot_);
    const commit::PipelineState* then = state.find(run_context_.run.pipeline);
    for (const InputPtr& input : plan_.inputs) {
      const std::optional<exec::RowSourcePtr> deleted = input->deleted_since(commit::find_offset(then, input->name()));
      if (!deleted) {
        return nullptr;
      }
      rows = rows && *deleted ? without_keys_of(rows, *deleted) : rows;
    }
    return rows;
  }

  /// Null unless the deleted rows have the target's identifier as it is.
  [[nodiscard]] exec::Batch without_keys_of(const exec::Batch& rows, const exec::RowSourcePtr& deleted) const {
    const iceberg::Schema schema{.fields = data::from_arrow(*deleted->schema(), 3)};
    std::vector<int> key;
    for (const std::string& name : target_.identifier_names()) {
      if (plan_.info->computes(name) || schema.find_ignoring_case(name) == nullptr) {
        return nullptr;
      }
      key.push_back(config::column_index(schema, name, "identifier", "the source"));
    }
    return without_superseded(rows, target_, loosely_fitted(exec::select_columns(deleted, key), target_.schema()));
  }

  const RunContext& run_context_;
  const TargetPlan& plan_;
  const TargetTable& target_;
  const iceberg::Snapshot* snapshot_;
};

}  // namespace

std::vector<QuarantinedRun> read_quarantined_runs(const RunContext& run_context, const TargetPlan& plan,
                                                  std::span<const std::string> reasons) {
  const config::Target config = side_target(plan.config(), kQuarantineSuffix);
  const TargetTable side(run_context.environment, config);
  if (!side.holds_rows()) {
    return {};
  }
  const iceberg::Schema& schema = side.table().metadata->schema();
  std::vector<int> columns;
  for (const char* name : {"pipeline", "source", "reason", "raw", "run_id", "quarantined_at"}) {
    columns.push_back(config::column_index(schema, name, "quarantine", side.name()));
  }
  const exec::RowSourcePtr rows = run_context.engine().local().scan(
      side.table(), quarantine_snapshot(run_context, plan, side), schema, {}, std::nullopt);
  std::map<std::string, QuarantinedRun> by_id;
  bool has_wanted = false;
  exec::for_each_batch(*exec::select_columns(rows, columns), [&](const exec::Batch& batch) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      const auto text = [&](int column) {
        return static_cast<const arrow::BinaryArray&>(*batch->column(column)).GetString(row);
      };
      if (text(0) == run_context.run.pipeline && text(1) == engine::BadRows::kAuditSource) {
        QuarantinedRun& run = by_id[text(4)];
        run.run_id = text(4);
        run.time_micros = exec::int64_values(batch->column(5))[row];
        has_wanted |= run.rows.emplace_back(text(3), std::ranges::contains(reasons, text(2))).second;
      }
    }
  });
  std::vector<QuarantinedRun> runs;
  for (auto& [id, run] : by_id) {
    runs.push_back(std::move(run));
  }
  std::ranges::sort(runs, std::greater(), &QuarantinedRun::time_micros);
  return has_wanted ? runs : std::vector<QuarantinedRun>{};
}

exec::Batch rows_still_waiting(const RunContext& run_context, const TargetPlan& plan,
                               std::span<const QuarantinedRun> runs, const std::string& reason,
                               engine::BadRows& given_up) {
  const TargetTable& target = plan.target;
  const bool later_wins = plan.mode->traits.applies_changes && !plan.merge_rules().sequence &&
                          !(plan.mode->traits.keeps_versions && target.sequence());
  std::set<std::string> seen;
  std::vector<exec::Batch> batches = {rows_from_json({}, target.schema().fields)};
  for (const QuarantinedRun& run : runs) {
    LaterChanges later(run_context, plan, run.run_id);
    WaitingList list{.schema = later.schema()};
    list.rows.append_range(std::views::keys(run.rows));
    const exec::Batch all = list.in(target.schema());
    std::vector<std::int32_t> wanted;
    for (std::int32_t row = 0; row < all->num_rows(); ++row) {
      const bool is_newest =
          !later_wins ||
          seen.emplace(exec::EncodedRows(exec::columns_of(all->Slice(row, 1), target.identifier()))[0]).second;
      if (is_newest && run.rows[row].second) {
        wanted.push_back(row);
      }
    }
    const exec::Batch rows = exec::keep(all, wanted);
    if (const exec::Batch left = wanted.empty() || !plan.reads_batches() ? rows : later.sift(rows)) {
      batches.push_back(left);
    } else {
      give_up_on(rows, reason, given_up);
    }
  }
  std::ranges::reverse(batches);
  return exec::concatenate(batches);
}

exec::RowSourcePtr rows_not_overtaken(const RunContext& run_context, const TargetPlan& plan, const std::string& run_id,
                                      const exec::RowSource& rows) {
  LaterChanges later(run_context, plan, run_id);
  const exec::Batch all = exec::head(rows, INT64_MAX);
  const exec::Batch sifted = later.sift(all);
  // There is no telling whether a row that the same run wrote came before the record or after it.
  const exec::RowSourcePtr beside = later.own_changes();
  const exec::Batch left = !sifted  ? all->Slice(0, 0)
                           : beside ? without_superseded(sifted, plan.target, beside)
                                    : sifted;
  const exec::Batch doubtful = without_superseded(sifted ? sifted : all, plan.target, source_of(left));
  give_up_on(exec::select_columns(doubtful, config::all_columns(plan.target.schema())), "was replayed",
             plan.bad_rows());
  return source_of(left);
}

}  // namespace floeline::pipeline
