#include "pipeline/audits/waiting_rows.h"

#include <algorithm>
#include <ranges>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "audit/rule_sql.h"
#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "engine/local_engine.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "pipeline/audits/json_rows.h"
#include "pipeline/modes/retried_upsert.h"
#include "pipeline/strategies/transformer.h"

namespace floeline::pipeline {
namespace {

using config::WriteMode;

const config::ReferencesAudit* quarantining_reference(const config::Audit& audit) {
  return audit.on_fail == config::OnFail::Quarantine ? std::get_if<config::ReferencesAudit>(&audit.rule) : nullptr;
}

/// Time alone can make a row pass such an audit. Only a sync target waits for that, since its rows that never will pass
/// leave with their source rows.
bool waits_for_time(RunScope& scope, const TargetPlan& plan, const config::Audit& audit) {
  return audit.on_fail == config::OnFail::Quarantine && plan.mode == WriteMode::Sync &&
         std::holds_alternative<config::CheckAudit>(audit.rule) &&
         !sql::Query(scope.session, audit::failures_sql(audit, "target")).clock_uses().empty();
}

std::vector<std::int32_t> rows_among(const exec::Batch& rows, std::span<const int> columns, const exec::KeySet& keys) {
  return keys.select(exec::EncodedRows(exec::columns_of(rows, columns)));
}

}  // namespace

std::shared_ptr<WaitingRows> WaitingRows::plan_for(RunScope& scope, TargetPlan& plan) {
  const bool some_wait = plan.previous && plan.previous->waiting && !plan.previous->waiting->file.empty();
  const auto lets_rows_wait = [&](const config::Audit& audit) {
    return quarantining_reference(audit) != nullptr || waits_for_time(scope, plan, audit);
  };
  return some_wait || std::ranges::any_of(plan.config.audits, lets_rows_wait)
             ? std::make_shared<WaitingRows>(scope, plan)
             : nullptr;
}

WaitingRows::WaitingRows(RunScope& scope, TargetPlan& plan)
    : scope_(scope), plan_(plan), given_up_(scope.environment.context) {
  bool reads_clock = false;
  for (const config::Audit& audit : plan.config.audits) {
    const bool is_timed = waits_for_time(scope, plan, audit);
    reads_clock |= is_timed;
    if (is_timed || quarantining_reference(audit) != nullptr) {
      reasons_.push_back(printable("failed the audit " + audit.name, SIZE_MAX));
    }
  }
  if (plan.previous && plan.previous->waiting) {
    stored_ = *plan.previous->waiting;
  } else if (plan.previous && plan.target.exists()) {
    quarantined_ = read_quarantined_runs(scope, plan, reasons_);
  }
  const bool has_changed = (has_rows() || plan.strategy != Strategy::Skip) && look_at_referenced();
  if (has_rows()) {
    is_due_ = has_changed || !quarantined_.empty() || !plan.previous->rolled_back_to.empty() ||
              plan.previous->audits != audit::Auditor::fingerprint_of(plan.config.audits);
    make_work(is_due_ || (reads_clock && scope.options.audits_idle_targets));
  }
}

/// Whether any has changed. The audits look later, and a change in between only costs another try.
bool WaitingRows::look_at_referenced() {
  bool has_changed = false;
  for (const config::Audit& audit : plan_.config.audits) {
    const config::ReferencesAudit* rule = quarantining_reference(audit);
    if (rule == nullptr) {
      continue;
    }
    std::optional<iceberg::Table> table;
    const auto source = std::ranges::find_if(scope_.pipeline.sources, [&](const config::Source& one) {
      return equals_ignoring_case(one.name, rule->table);
    });
    const iceberg::Snapshot* snapshot = nullptr;
    if (source != scope_.pipeline.sources.end() && std::holds_alternative<config::TableSource>(source->kind)) {
      table = scope_.reader(*source).table();
      snapshot = scope_.reader(*source).snapshot();
    } else if (source == scope_.pipeline.sources.end()) {
      const config::TableRef name =
          rule->table.contains('.') ? config::TableRef::parse(rule->table) : plan_.config.table;
      table = scope_.environment.catalogs.of(name).find(name.name);
      snapshot = table ? table->metadata->head() : nullptr;
    } else {
      // Files and topics are seen only batch by batch.
      continue;
    }
    const auto found = stored_.referenced.find(rule->table);
    const auto* tried = found == stored_.referenced.end() ? nullptr : std::get_if<commit::TableOffset>(&found->second);
    has_changed |= !table || tried == nullptr || tried->table_uuid != table->metadata->uuid ||
                   !commit::rows_are_same(*table->metadata, tried->snapshot_id, snapshot);
    referenced_[rule->table] =
        commit::TableOffset{.table_uuid = table ? table->metadata->uuid : "", .snapshot_id = commit::id_of(snapshot)};
  }
  return has_changed;
}

void WaitingRows::make_work(bool is_due) {
  // Such an upsert is not told of the rows that have left its result, so only the whole result shows which still wait.
  const bool needs_whole_result =
      plan_.mode == WriteMode::Sync ? !quarantined_.empty() : plan_.mode == WriteMode::Upsert && !plan_.reads_batches();
  if (is_due && needs_whole_result) {
    if (plan_.strategy != Strategy::Recompute) {
      plan_.strategy = Strategy::Recompute;
      plan_.reason = "quarantined rows are tried again";
      plan_.leaves_stale = false;
    }
    return;
  }
  if (is_due && plan_.strategy == Strategy::Skip) {
    plan_.strategy = Strategy::Batch;
    are_only_work_ = true;
  }
  // With no batch to show the columns, the table's own do.
  if (plan_.strategy != Strategy::Skip && !plan_.result_schema) {
    plan_.target.assume_shape(plan_.target.identifier_names());
  }
}

Intent WaitingRows::intent_without_query() const {
  Intent intent{.changes = new_changes(scope_, plan_, merge_rules_for(plan_), 0),
                .state = *plan_.previous,
                .displaced = plan_.displaced,
                .moves_state = is_due_,
                .is_streaming = !plan_.topics.empty()};
  intent.state.audits = audit::Auditor::fingerprint_of(plan_.config.audits);
  intent.state.is_stale = false;
  intent.state.rolled_back_to.clear();
  return intent;
}

/// The run finds again those that still belong, or its source was truncated.
bool WaitingRows::are_dropped() const {
  return (plan_.strategy == Strategy::Recompute && plan_.mode != WriteMode::Append && !plan_.reads_batches()) ||
         std::ranges::any_of(plan_.topics, &TopicUse::empties_table);
}

std::unique_ptr<engine::Changes> WaitingRows::new_upsert(const data::MergeRules& rules) {
  if (!has_rows() || plan_.mode != WriteMode::Upsert || are_dropped() || scope_.run.is_preview()) {
    return nullptr;
  }
  // A run that only moves offsets has no rules of its own.
  return upsert_after(scope_.environment, plan_.target, rules.appends() ? merge_rules_for(plan_) : rules,
                      [this] { return rows_; });
}

/// Null if they are dropped.
exec::Batch WaitingRows::read_rows() {
  if (!stored_.file.empty()) {
    list_ = WaitingList::read(plan_.target.table(), stored_.file);
  }
  if (are_dropped()) {
    earlier_.insert_range(list_.rows);
    for (const QuarantinedRun& run : quarantined_) {
      earlier_.insert_range(std::views::keys(run.rows));
    }
    return nullptr;
  }
  const exec::Batch rows = quarantined_.empty()
                               ? without_others_changes(list_.in(plan_.target.schema()))
                               : rows_still_waiting(scope_, plan_, quarantined_, reasons_.front(), given_up_);
  earlier_.insert_range(rows_as_json(*source_of(rows)));
  return rows;
}

/// A `load`, say, may have written a newer version while a row waited.
exec::Batch WaitingRows::without_others_changes(const exec::Batch& rows) {
  const TargetTable& target = plan_.target;
  const commit::PipelineState* own = target.state().find(scope_.run.pipeline);
  if (plan_.mode != WriteMode::Upsert || own == nullptr || !own->is_stale) {
    return rows;
  }
  const iceberg::Snapshot* last = snapshot_of_run(target, scope_.run.pipeline, own->run_id);
  const exec::RowSourcePtr changed = engine::LocalEngine(scope_.environment.context)
                                         .net_changes(target.table(), last, target.head(), target.schema(), {}, {})
                                         .all();
  const exec::Batch left = without_superseded(rows, target, changed);
  if (last == nullptr && !target.sequence()) {
    give_up_on(without_superseded(rows, target, source_of(left)), list_.reasons.at(0), given_up_);
  }
  return left;
}

void WaitingRows::join(Intent& intent) {
  intent.waiting = this;
  rows_ = has_rows() ? read_rows() : nullptr;
  if (rows_ && plan_.mode == WriteMode::Upsert) {
    intent.consults_history = true;
  } else if (rows_ && plan_.mode == WriteMode::Sync) {
    join_sync(rows_, intent);
  } else if (rows_) {
    intent.changes->add_step("waiting rows " + stored_.file,
                             [&] { return for_tasks(scope_.environment, source_of(rows_)); });
  }
}

/// Within the regions that the query has gone over, it has given again the rows that still belong.
void WaitingRows::join_sync(exec::Batch rows, Intent& intent) const {
  const Context& context = scope_.environment.context;
  const TargetTable& target = plan_.target;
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
  std::optional<data::Region> region =
      scope_.environment.engine->region(for_tasks(scope_.environment, keys), key, rules);
  if (!region) {
    throw Error(ErrorKind::Transient, "The {} that wait for {} do not fit in memory",
                format_count(rows->num_rows(), "quarantined row"), target.name())
        .with_hint("Run it with --full, or with a higher --memory-limit.");
  }
  std::vector<iceberg::TypeId> types;
  std::ranges::for_each(key, [&](int column) { types.push_back(target.schema().fields[column].type.id); });
  engine::LocalEngine local(context);
  std::vector<iceberg::Expression> bounds;
  for (std::size_t i = 0; const data::ValueRanges& ranges : local.ranges(keys, types)) {
    bounds.push_back(ranges.covering(target.schema().fields[key[i++]].id));
  }
  region->bounds = iceberg::Expression::all_of(std::move(bounds));

  // Rows then match as multisets, so a waiting row would be taken for an equal one that was published earlier.
  std::vector<exec::Batch> batches = {rows};
  if (rules.identifier.empty()) {
    const auto values = engine::key_set_of(*keys);
    exec::for_each_batch(
        *local.scan(target.table(), target.head(), target.schema(), region->bounds, std::nullopt),
        [&](const exec::Batch& stored) { batches.push_back(exec::keep(stored, rows_among(stored, key, *values))); });
  }
  intent.ownership.regions.push_back(std::move(*region));
  intent.changes->add_step(fmt::format("waiting rows {} at {}", stored_.file, commit::id_of(target.head()).value_or(0)),
                           [&] { return for_tasks(scope_.environment, source_of(exec::concatenate(batches))); });
}

std::int64_t WaitingRows::settle(engine::BadRows& set_aside, Intent& intent) {
  const Context& context = scope_.environment.context;
  WaitingList list{.schema = plan_.target.schema(), .reasons = reasons_};
  std::int64_t repeated = given_up_.count();
  exec::for_each_batch(*set_aside.rows(), [&](const exec::Batch& batch) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      const auto text = [&](const char* column) {
        return static_cast<const arrow::BinaryArray&>(*batch->GetColumnByName(column)).GetString(row);
      };
      if (text("source") == engine::BadRows::kAuditSource && std::ranges::contains(reasons_, text("reason"))) {
        repeated += earlier_.extract(list.rows.emplace_back(text("raw"))).empty() ? 0 : 1;
      }
    }
  });
  if (given_up_.count() > 0) {
    context.events.warn("{} of {} will not be tried again, and stay in its quarantine table. One of them {}",
                        format_count(given_up_.count(), "row"), plan_.target.name(), given_up_.example());
    set_aside.add(for_tasks(scope_.environment, given_up_.rows()), given_up_.example());
  }
  std::ranges::sort(list.rows);
  commit::Waiting waiting;
  if (!list.rows.empty()) {
    const bool is_same = list.rows == list_.rows && list.reasons == list_.reasons && list.schema == list_.schema;
    waiting = {.file = is_same ? stored_.file : list.store(context, plan_.target.table()), .referenced = referenced_};
  }
  intent.moves_state |= waiting != stored_ || !quarantined_.empty();
  intent.state.waiting = std::move(waiting);
  return repeated;
}

exec::RowSourcePtr WaitingRows::retried_in_quarantine() const {
  // A rollback leaves the rows of the runs that it undid in the quarantine table.
  if (!has_rows() && (!plan_.previous || plan_.previous->rolled_back_to.empty())) {
    return nullptr;
  }
  std::vector<iceberg::Value> reasons(reasons_.begin(), reasons_.end());
  reasons.append_range(list_.reasons);
  const iceberg::Type text{.id = iceberg::TypeId::String};
  return for_tasks(
      scope_.environment,
      source_of(arrow::RecordBatch::Make(
          arrow::schema({{"pipeline", arrow::utf8()}, {"reason", arrow::utf8()}}), std::ssize(reasons),
          {exec::repeated_string(scope_.run.pipeline, std::ssize(reasons)), data::array_of(text, reasons)})));
}

}  // namespace floeline::pipeline
