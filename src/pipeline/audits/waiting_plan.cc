#include "pipeline/audits/waiting_plan.h"

#include "audit/auditor.h"
#include "audit/rule_sql.h"
#include "base/text.h"
#include "commit/backlog.h"
#include "pipeline/audits/waiting_table.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/strategies/no_query.h"
#include "sources/table/table_offset.h"

namespace floeline::pipeline {
namespace {

const config::ReferencesAudit* quarantining_reference(const config::Audit& audit) {
  return audit.on_fail == config::OnFail::Quarantine ? std::get_if<config::ReferencesAudit>(&audit.rule) : nullptr;
}

/// Time alone can make a row pass such an audit. Only a sync target waits for that, since its rows that never will pass
/// leave with their source rows.
bool waits_for_time(RunContext& run_context, const TargetPlan& plan, const config::Audit& audit) {
  return audit.on_fail == config::OnFail::Quarantine && plan.mode->traits.owns_table &&
         std::holds_alternative<config::CheckAudit>(audit.rule) &&
         !sql::Query(run_context.session(), audit::failures_sql(audit, "target")).clock_uses().empty();
}

bool has_same_rows(const iceberg::TableMetadata& metadata, const sources::TableOffset& tried,
                   const iceberg::Snapshot* snapshot) {
  // Nessie names no parent. Rows that wait for their own table would take each try's empty commit for a change.
  const bool is_next_and_empty = snapshot != nullptr && !snapshot->parent_id && tried.sequence_number > 0 &&
                                 snapshot->sequence_number == tried.sequence_number + 1 &&
                                 !commit::may_change_rows(*snapshot);
  return tried.table_uuid == metadata.uuid &&
         (is_next_and_empty || commit::rows_are_same(metadata, tried.snapshot_id, snapshot));
}

/// Notes where each referenced table stands, and says whether any has changed since the rows were last tried. The
/// audits look later, and a change in between only costs another try.
bool look_at_referenced(RunContext& run_context, const config::Target& config, WaitingPlan& waiting) {
  bool has_changed = false;
  for (const config::Audit& audit : config.audits) {
    const config::ReferencesAudit* rule = quarantining_reference(audit);
    if (rule == nullptr) {
      continue;
    }
    std::optional<iceberg::Table> table;
    const iceberg::Snapshot* snapshot = nullptr;
    if (const sources::Source* source = find_source(run_context.pipeline, rule->table); source == nullptr) {
      const config::TableRef name = rule->table.contains('.') ? config::TableRef::parse(rule->table) : config.table;
      table = run_context.environment.catalogs.of(name).find(name.name);
      snapshot = table ? table->metadata->head() : nullptr;
    } else if (const std::optional<sources::Version> version = source->version(run_context.reading())) {
      table = version->table;
      snapshot = version->snapshot;
    } else {
      // It is seen only batch by batch.
      continue;
    }
    const auto found = waiting.stored.referenced.find(rule->table);
    const auto tried = sources::TableOffset::parse(found == waiting.stored.referenced.end() ? nullptr : &found->second);
    has_changed |= !table || !tried || !has_same_rows(*table->metadata, *tried, snapshot);
    waiting.referenced[rule->table] =
        sources::TableOffset{.table_uuid = table ? table->metadata->uuid : "",
                             .snapshot_id = commit::id_of(snapshot),
                             .sequence_number = snapshot != nullptr ? snapshot->sequence_number : 0}
            .stored();
  }
  return has_changed;
}

void make_work(TargetPlan& draft, bool is_due) {
  const sources::WriteTraits& mode = draft.mode->traits;
  // An upsert of whole sources is not told of the rows that have left its result, so only the whole result shows which
  // still wait.
  const bool needs_whole_result =
      mode.owns_table ? !draft.waiting->quarantined.empty() : mode.replaces_rows && !draft.reads_batches();
  if (is_due && needs_whole_result) {
    if (!draft.strategy || !draft.strategy->recomputes) {
      choose_recompute(draft, {"quarantined rows are tried again"});
    }
    return;
  }
  if (is_due && !draft.strategy) {
    draft.strategy = without_rows();
    draft.waiting->are_only_work = true;
  }
  // With no batch to show the columns, the table's own do.
  if (draft.strategy && !draft.result_schema) {
    draft.target.assume_shape(draft.target.identifier_names());
  }
}

}  // namespace

bool can_make_rows_wait(RunContext& run_context, const TargetPlan& plan) {
  return std::ranges::any_of(plan.config().audits, [&](const config::Audit& audit) {
    return quarantining_reference(audit) != nullptr || waits_for_time(run_context, plan, audit);
  });
}

void plan_waiting_rows(RunContext& run_context, TargetPlan& draft) {
  const std::optional<commit::PipelineState>& previous = draft.previous;
  WaitingPlan waiting{.stored = previous ? previous->waiting.value_or(commit::Waiting{}) : commit::Waiting{}};
  bool reads_clock = false;
  for (const config::Audit& audit : draft.config().audits) {
    const bool is_timed = waits_for_time(run_context, draft, audit);
    reads_clock |= is_timed;
    if (is_timed || quarantining_reference(audit) != nullptr) {
      waiting.reasons.push_back(printable("failed the audit " + audit.name, SIZE_MAX));
    }
  }
  if (waiting.reasons.empty() && !waiting.has_rows()) {
    return;
  }
  if (previous && !previous->waiting && draft.target.exists()) {
    waiting.quarantined = read_quarantined_runs(run_context, draft, waiting.reasons);
  }
  const bool has_changed =
      (waiting.has_rows() || draft.strategy) && look_at_referenced(run_context, draft.config(), waiting);
  waiting.is_due =
      waiting.has_rows() && (has_changed || !waiting.quarantined.empty() || !previous->rolled_back_to.empty() ||
                             previous->audits != audit::Auditor::fingerprint_of(draft.config().audits));
  const bool is_time_due = reads_clock && run_context.options.audits_idle_targets;
  if ((waiting.is_due || is_time_due || draft.strategy) &&
      is_waiting_list_lost(run_context.environment, draft.target, waiting.stored.list)) {
    run_context.events().warn(
        "The list of the rows that wait for {} is gone, so they are taken from its quarantine table",
        draft.target.name());
    waiting.stored.list.clear();
    waiting.quarantined = read_quarantined_runs(run_context, draft, waiting.reasons);
    waiting.is_due = true;
    // Its sources have them too, should the quarantine table be gone as well.
    if (draft.mode->traits.owns_table && !(draft.strategy && draft.strategy->recomputes)) {
      choose_recompute(draft, {"quarantined rows are tried again"});
    }
  }
  if (draft.waiting.emplace(std::move(waiting)).has_rows()) {
    make_work(draft, draft.waiting->is_due || is_time_due);
  }
}

}  // namespace floeline::pipeline
