#include "pipeline/audits/waiting_rows.h"

#include <algorithm>
#include <ranges>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "engine/local_engine.h"
#include "exec/batch_ops.h"
#include "exec/exchange/key_set.h"
#include "exec/reshape.h"
#include "pipeline/audits/json_rows.h"
#include "pipeline/audits/waiting_table.h"
#include "pipeline/modes/retried_upsert.h"
#include "pipeline/publish/side_table.h"
#include "pipeline/strategies/given_rows.h"
#include "pipeline/strategies/strategy.h"

namespace floeline::pipeline {
namespace {

std::vector<std::int32_t> rows_among(const exec::Batch& rows, std::span<const int> columns, const exec::KeySet& keys) {
  return keys.select(exec::EncodedRows(exec::columns_of(rows, columns)));
}

}  // namespace

/// The run finds again those that still belong, or its source was truncated.
bool WaitingRows::are_dropped() const {
  return (plan_->strategy->recomputes && plan_->mode->traits.replaces_rows && !plan_->reads_batches()) ||
         plan_->gives_everything() || std::ranges::any_of(plan_->inputs, &sources::Input::empties_target);
}

std::unique_ptr<engine::Changes> WaitingRows::new_upsert(const data::MergeRules& rules) {
  if (!waiting().has_rows() || !plan_->mode->traits.applies_changes || run_context_.run.is_preview() || are_dropped()) {
    return nullptr;
  }
  // A run that only moves offsets has no rules of its own.
  return upsert_after(run_context_.environment, plan_->target, rules.appends() ? plan_->merge_rules() : rules,
                      [this] { return rows_; });
}

/// Null if they are dropped.
exec::Batch WaitingRows::read_rows() {
  if (!waiting().stored.list.empty()) {
    list_ = read_waiting_list(run_context_.environment, plan_->target, waiting().stored.list);
  }
  if (are_dropped()) {
    earlier_.insert_range(list_.rows);
    for (const QuarantinedRun& run : waiting().quarantined) {
      earlier_.insert_range(std::views::keys(run.rows));
    }
    return nullptr;
  }
  const exec::Batch rows =
      waiting().quarantined.empty()
          ? without_others_changes(list_.in(plan_->target.schema()))
          : rows_still_waiting(run_context_, *plan_, waiting().quarantined, waiting().reasons.front(), given_up_);
  earlier_.insert_range(rows_as_json(*source_of(rows)));
  return without_withdrawn_rows(run_context_, *plan_, rows);
}

/// A `load`, say, may have written a newer version while a row waited.
exec::Batch WaitingRows::without_others_changes(const exec::Batch& rows) {
  const TargetTable& target = plan_->target;
  const commit::PipelineState* own = target.state().find(run_context_.run.pipeline);
  if (!plan_->mode->traits.applies_changes || own == nullptr || !own->is_stale) {
    return rows;
  }
  const iceberg::Snapshot* last = snapshot_of_run(target, run_context_.run.pipeline, own->run_id);
  const exec::RowSourcePtr changed =
      run_context_.engine().local().net_changes(target.table(), last, target.head(), target.schema(), {}, {}).all();
  const exec::Batch left = without_superseded(rows, target, changed);
  if (last == nullptr && !target.sequence()) {
    give_up_on(without_superseded(rows, target, source_of(left)), list_.reasons.at(0), given_up_);
  }
  return left;
}

void WaitingRows::join(Intent& intent) {
  intent.waiting = this;
  rows_ = waiting().has_rows() ? read_rows() : nullptr;
  if (rows_ && plan_->mode->traits.applies_changes) {
    intent.mode = plan_->mode;
  } else if (rows_ && plan_->mode->traits.owns_table) {
    join_owned(rows_, intent);
  } else if (rows_) {
    intent.changes->add_step("waiting rows " + waiting().stored.list, [&] {
      const exec::RowSourcePtr rows = run_context_.engine().share(source_of(rows_));
      return intent.changes->rules().is_difference ? data::all_as(data::ChangeType::Insert, rows) : rows;
    });
  }
}

/// Within the regions that the query has gone over, it has given again the rows that still belong.
void WaitingRows::join_owned(exec::Batch rows, Intent& intent) const {
  engine::Engine& engine = run_context_.engine();
  const TargetTable& target = plan_->target;
  for (const data::Region& region : intent.ownership.regions) {
    rows = exec::drop(
        rows, rows_among(rows, region.columns, *(region.values ? region.values : engine::key_set_of(*region.keys))));
  }
  if (rows->num_rows() == 0) {
    return;
  }
  const data::MergeRules& rules = intent.changes->rules();
  const std::vector<int> key = rules.identifier.empty() ? rules.compared : rules.identifier;
  const exec::RowSourcePtr keys = exec::select_columns(source_of(rows), key);
  std::optional<data::Region> region = region_of(engine, target, engine.share(keys), key, rules);
  if (!region) {
    throw Error(ErrorKind::Transient, "The {} that wait for {} do not fit in memory",
                format_count(rows->num_rows(), "quarantined row"), target.name())
        .with_hint("Run it with --full, or with a higher --memory-limit.");
  }
  // Rows then match as multisets, so a waiting row would be taken for an equal one that was published earlier.
  std::vector<exec::Batch> batches = {rows};
  if (rules.identifier.empty()) {
    const auto values = engine::key_set_of(*keys);
    exec::for_each_batch(
        *engine.local().scan(target.table(), target.head(), target.schema(), region->bounds, std::nullopt),
        [&](const exec::Batch& stored) { batches.push_back(exec::keep(stored, rows_among(stored, key, *values))); });
  }
  intent.ownership.regions.push_back(std::move(*region));
  intent.changes->add_step(
      fmt::format("waiting rows {} at {}", waiting().stored.list, commit::id_of(target.head()).value_or(0)),
      [&] { return run_context_.engine().share(source_of(exec::concatenate(batches))); });
}

std::int64_t WaitingRows::settle(engine::BadRows& set_aside, Intent& intent) {
  const Context& context = run_context_.environment.context;
  WaitingList list{.schema = plan_->target.schema(), .reasons = waiting().reasons};
  std::int64_t repeated = given_up_.count();
  exec::for_each_batch(*set_aside.rows(), [&](const exec::Batch& batch) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      const auto text = [&](const char* column) {
        return static_cast<const arrow::BinaryArray&>(*batch->GetColumnByName(column)).GetString(row);
      };
      if (text("source") == engine::BadRows::kAuditSource && std::ranges::contains(waiting().reasons, text("reason"))) {
        repeated += earlier_.extract(list.rows.emplace_back(text("raw"))).empty() ? 0 : 1;
      }
    }
  });
  if (given_up_.count() > 0) {
    context.events.warn(
        "{} of {} will not be tried again, and stay in its quarantine table; load any that should go in. One of them "
        "{}",
        format_count(given_up_.count(), "row"), plan_->target.name(), given_up_.example());
    set_aside.add(run_context_.engine().share(given_up_.rows()), given_up_.example());
  }
  std::ranges::sort(list.rows);
  commit::Waiting next;
  unstored_.reset();
  if (!list.rows.empty()) {
    const bool is_same = list.rows == list_.rows && list.reasons == list_.reasons && list.schema == list_.schema;
    next = {.list = is_same ? waiting().stored.list : new_waiting_list_id(context), .referenced = waiting().referenced};
    unstored_ = is_same ? std::nullopt : std::optional(std::pair(next.list, std::move(list)));
  }
  intent.moves_state |= next != waiting().stored || !waiting().quarantined.empty();
  intent.state.waiting = std::move(next);
  return repeated;
}

void WaitingRows::store() {
  if (const auto list = std::exchange(unstored_, std::nullopt)) {
    store_waiting_list(run_context_.environment, run_context_.run, plan_->target, list->first, list->second);
  }
}

exec::RowSourcePtr WaitingRows::retried_in_quarantine() const {
  // A rollback leaves the rows of the runs that it undid in the quarantine table.
  if (!waiting().has_rows() && (!plan_->previous || plan_->previous->rolled_back_to.empty())) {
    return nullptr;
  }
  std::vector<std::string> reasons = waiting().reasons;
  reasons.append_range(list_.reasons);
  return run_context_.engine().share(with_pipeline(run_context_.run.pipeline, reasons));
}

}  // namespace floeline::pipeline
