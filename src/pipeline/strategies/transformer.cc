#include "pipeline/strategies/transformer.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conformed_rows.h"
#include "data/columns/row_text.h"
#include "exec/reshape.h"
#include "config/columns.h"
#include "pipeline/strategies/processing.h"
#include "pipeline/plan/query_columns.h"
#include "pipeline/strategies/removals.h"
#include "pipeline/strategies/scoped.h"
#include "pipeline/strategies/source_pieces.h"
#include "sources/topic/debezium/missing_values.h"
#include "sources/topic/topic_keys.h"
#include "pipeline/audits/waiting_rows.h"
#include "pipeline/modes/write_mode.h"
#include "sql/analysis/record_flow.h"

namespace floeline::pipeline {
namespace {

using config::WriteMode;

/// The rows' columns that go to the target, under the query's own names: a subquery may have renamed duplicates.
exec::RowSourcePtr target_part(const TargetPlan& plan, exec::RowSourcePtr rows, std::size_t file_part = 0) {
  arrow::FieldVector fields;
  for (const int column : plan.result_columns) {
    fields.push_back(plan.result_schema->field(column));
  }
  return plan.target.fit(exec::rearrange(std::move(rows), arrow::schema(fields), plan.result_columns), file_part);
}

/// The relation whose rows arrived in an order that matters, if the target reads one.
sql::RelationName arriving_relation(const TargetPlan& plan) {
  if (!plan.topics.empty() || !plan.files.empty()) {
    return {.name = (plan.topics.empty() ? plan.files.front().source : plan.topics.front().source)->name};
  }
  const auto use = std::ranges::find_if(plan.tables, &TableUse::reads_changes);
  return use == plan.tables.end() ? sql::RelationName{} : use->changes_relation();
}

/// Calls the processor on its inputs as they are bound, and shapes the target after its result.
exec::RowSourcePtr process_and_shape(RunScope& scope, TargetPlan& plan) {
  exec::RowSourcePtr rows = process(scope, plan);
  // The types of an empty result may be no more than a library's guess.
  if (rows->estimated_rows() == 0 && plan.result_schema) {
    return exec::rows_of(plan.result_schema, {});
  }
  const iceberg::Schema before{.fields = plan.target.stored_fields()};
  plan.take_columns(rows->schema());
  for (const auto& field : rows->schema()->fields()) {
    if (field->type()->id() == arrow::Type::NA && before.find_ignoring_case(field->name()) == nullptr) {
      scope.environment.context.events.warn(
          "{} gives the new column {} no type, since every value is NULL. Cast it, or later values may not fit.",
          plan.config.processor->name, printable(field->name()));
    }
  }
  return rows;
}

void refuse_removals(const TargetPlan& plan, const data::RowDiff& diff, std::string_view what) {
  if (diff.counts.updated + diff.counts.deleted > 0) {
    throw Error(ErrorKind::Input, "{} can only be appended to, but {} updated or deleted in {}, such as:\n{}",
                plan.target.name(),
                diff.counts.updated + diff.counts.deleted == 1
                    ? "1 row was"
                    : format_count(diff.counts.updated + diff.counts.deleted) + " rows were",
                what, data::format_table(*exec::head(*diff.removed, 3), "  "))
        .with_hint(
            "Use write: sync to follow such changes, or read changes.<source> and choose which of them to append.");
  }
}

bool appends_difference(const TargetPlan& plan) {
  return plan.mode == WriteMode::Append && plan.previous && !plan.reads_batches();
}

void refuse_source_removals(const TargetPlan& plan) {
  for (const TableUse& use : plan.tables) {
    if (use.has_changes() && use.reader->config().mode == config::ReadMode::NetChanges) {
      refuse_removals(plan, use.reader->changes(use.since), use.reader->table().name);
    }
  }
}

void bind_as_before(RunScope& scope, const TargetPlan& plan) {
  for (const TableUse& use : plan.tables) {
    scope.session.bind(use.relation(), use.reader->whole_at(use.since));
  }
}

exec::RowSourcePtr subtract(RunScope& scope, const TargetPlan& plan, const exec::RowSourcePtr& before,
                            const exec::RowSourcePtr& after) {
  const data::RowDiff diff = scope.environment.engine->diff(before, after);
  refuse_removals(plan, diff, "the query's result");
  return without_change_type(diff.added);
}

/// Appends Q(new) minus Q(old), which for a row-by-row query is Q of the inserted rows.
void add_appended(RunScope& scope, const TargetPlan& plan, engine::Changes& changes) {
  refuse_source_removals(plan);
  if (plan.strategy == Strategy::Batch) {
    if (const auto use = std::ranges::find_if(plan.tables, &TableUse::has_changes); use != plan.tables.end()) {
      scope.session.bind(use->relation(), without_change_type(use->reader->changes(use->since).added));
      add_result(scope, plan, plan.text, changes);
    }
    return;
  }
  changes.add_step("subtraction", [&] {
    const exec::RowSourcePtr after = run_and_keep(scope, plan.text);
    bind_as_before(scope, plan);
    return target_part(plan, subtract(scope, plan, run_and_keep(scope, plan.text), after));
  });
}

/// A join gives its rows in any order, but records with one identifier go by offset. So their numbers are carried
/// through the query, and the result is sorted by them. Nothing if they cannot be.
std::optional<std::string> query_in_order_of_arrival(RunScope& scope, const TargetPlan& plan) {
  if (plan.topics.size() > 1) {
    return std::nullopt;
  }
  const sql::RelationName relation{.name = plan.topics.front().source->name};
  scope.session.bind(relation, exec::with_arrivals(plan.topics.front().rows, std::string(sql::kArrivalColumn)));
  try {
    const std::string text = sql::with_arrival(scope.session, plan.query, relation);
    const exec::SchemaPtr numbered = scope.session.describe(text);
    std::vector<std::string> columns;
    bool is_same = numbered->fields().back()->name().starts_with(sql::kArrivalColumn);
    for (int i = 0; i < numbered->num_fields(); ++i) {
      if (const arrow::Field& field = *numbered->field(i); !field.name().starts_with(sql::kArrivalColumn)) {
        is_same = is_same && std::ssize(columns) < plan.result_schema->num_fields() &&
                  field.type()->Equals(plan.result_schema->field(static_cast<int>(columns.size()))->type());
        columns.push_back(fmt::format("#{}", i + 1));
      }
    }
    if (is_same && std::ssize(columns) == plan.result_schema->num_fields()) {
      return fmt::format("SELECT {} FROM ({}) AS numbered ORDER BY numbered.{}", join(columns), text,
                         sql::kArrivalColumn);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Config) {
      throw;
    }
  }
  plan.bind_sources(scope, plan.query);
  return std::nullopt;
}

Intent topic_batch(RunScope& scope, const TargetPlan& plan) {
  plan.bind_sources(scope, plan.query);
  data::MergeRules rules = merge_rules_for(plan);
  const std::optional<std::string> select = plan.mode == WriteMode::Upsert && sql::may_reorder(plan.query)
                                                ? query_in_order_of_arrival(scope, plan)
                                                : plan.text;
  // Otherwise two rows with one identifier and no sequence are an error, as anywhere else.
  rules.later_wins = select.has_value();
  Intent intent{.changes = new_changes(scope, plan, std::move(rules), plan.topics.front().rows->estimated_rows())};
  if (plan.copies_topic()) {
    intent.changes->add(target_part(plan, plan.topics.front().rows));
  } else {
    add_result(scope, plan, select.value_or(plan.text), *intent.changes);
  }
  add_removals(scope, plan, *intent.changes);
  return intent;
}

/// A processor's one call on all that the run reads. Its rows arrive in the order in which it gives them.
Intent process_whole(RunScope& scope, TargetPlan& plan) {
  plan.bind_sources(scope, plan.query);
  exec::RowSourcePtr rows = process_and_shape(scope, plan);
  if (appends_difference(plan)) {
    refuse_source_removals(plan);
    bind_as_before(scope, plan);
    const exec::RowSourcePtr before = process(scope, plan);
    const std::vector fields = data::from_arrow(*rows->schema(), plan.target.format_version());
    rows = before->estimated_rows() == 0
               ? rows
               : subtract(scope, plan, data::conformed_rows(before, fields, "The earlier result"),
                          data::conformed_rows(rows, fields, "The result"));
    plan.take_columns(rows->schema());
  }
  data::MergeRules rules = merge_rules_for(plan);
  rules.later_wins |= !plan.topics.empty();
  Intent intent{.changes = new_changes(scope, plan, std::move(rules), rows->estimated_rows()),
                .ownership = {.whole_table = plan.mode == WriteMode::Sync}};
  intent.changes->add(target_part(plan, rows));
  add_processor_removals(scope, plan, rows, *intent.changes);
  return intent;
}

/// Files that lack different columns are queried in turn, as if each part came in a run of its own.
void add_file_parts(RunScope& scope, TargetPlan& plan, engine::Changes& changes) {
  FileUse& use = plan.files.front();
  const exec::RowSourcePtr whole = use.rows;
  for (std::size_t part = 0; part < use.parts.size(); ++part) {
    use.rows = use.parts[part].rows;
    plan.bind_sources(scope, plan.query);
    add_result(scope, plan, plan.text, changes, fmt::format("files {} of {}", part, use.parts.size()), part);
    add_removals(scope, plan, changes, part);
  }
  use.rows = whole;
}

Intent recompute_or_batch(RunScope& scope, TargetPlan& plan) {
  Intent intent{.changes = new_changes(scope, plan, merge_rules_for(plan), plan.source_rows()),
                .ownership = {.whole_table = plan.mode == WriteMode::Sync}};
  plan.bind_sources(scope, plan.query);
  if (appends_difference(plan)) {
    add_appended(scope, plan, *intent.changes);
  } else if (plan.target.lacked_by_part().size() > 1) {
    add_file_parts(scope, plan, *intent.changes);
  } else if (const std::optional<SourcePieces> pieces = cut_into_pieces(scope, plan)) {
    for (std::size_t i = 0; i < pieces->rows.size(); ++i) {
      scope.session.bind(pieces->relation, pieces->rows[i]);
      add_result(scope, plan, plan.text, *intent.changes, fmt::format("piece {} of {}", i, pieces->rows.size()));
    }
  } else {
    add_result(scope, plan, plan.text, *intent.changes);
    add_removals(scope, plan, *intent.changes);
  }
  return intent;
}

Intent run_query(RunScope& scope, TargetPlan& plan) {
  if (std::optional<Intent> intent = truncation_intent(scope, plan)) {
    return std::move(*intent);
  }
  if (plan.strategy == Strategy::Scoped) {
    std::expected<Intent, std::string> intent = run_scoped(scope, plan);
    if (intent) {
      return std::move(*intent);
    }
    plan.strategy = Strategy::Recompute;
    plan.reason = intent.error();
    plan.leaves_stale = false;
  }
  const bool has_nothing_to_append =
      appends_difference(plan) && std::ranges::none_of(plan.tables, &TableUse::has_changes);
  if (plan.only_moves_offsets() || (plan.config.processor && has_nothing_to_append)) {
    return {.changes = new_changes(scope, plan, {}, 0)};
  }
  if (plan.config.processor) {
    return process_whole(scope, plan);
  }
  return plan.topics.empty() ? recompute_or_batch(scope, plan) : topic_batch(scope, plan);
}

}  // namespace

data::MergeRules merge_rules_for(const TargetPlan& plan) {
  data::MergeRules rules = merge_rules_for(plan.target, plan.mode);
  // A result over whole tables repeats rows that did not change, and has no order of arrival.
  const bool repeats_rows = plan.mode == WriteMode::Upsert ? !plan.reads_batches() : plan.is_adopted && !plan.previous;
  if (repeats_rows || plan.mode == WriteMode::Sync) {
    rules.compared = compared_columns(plan);
  }
  rules.ties_by_content = plan.files.empty() && !plan.reads_batches();
  rules.deletes_yield = plan.reads_changes();
  rules.deletes_lack_sequence = plan.removals.clears_before_replacing;
  fit_rules_to_debezium(plan, rules);
  return rules;
}

void add_result(RunScope& scope, const TargetPlan& plan, const std::string& select, engine::Changes& changes,
                std::string_view part, std::size_t file_part) {
  const data::MergeRules& rules = changes.rules();
  const bool keeps_order = (rules.sequence || (rules.later_wins && !rules.appends())) && !rules.ties_by_content;
  changes.add_step(fmt::format("{}\n{}", part, select), [&] {
    const auto ordered_by = keeps_order ? std::optional(arriving_relation(plan)) : std::nullopt;
    return target_part(plan, scope.environment.engine->query(scope.session, select, ordered_by), file_part);
  });
}

exec::RowSourcePtr run_and_keep(RunScope& scope, const std::string& select) {
  engine::Engine& engine = *scope.environment.engine;
  return engine.keep("Querying", engine.query(scope.session, select, std::nullopt));
}

std::unique_ptr<engine::Changes> new_changes(const RunScope& scope, const TargetPlan& plan, data::MergeRules rules,
                                             std::int64_t expected_rows) {
  if (auto upsert = plan.waiting ? plan.waiting->new_upsert(rules) : nullptr) {
    return upsert;
  }
  // A processor is called before its steps could be found done.
  return new_changes(scope.environment, plan.target, std::move(rules), expected_rows,
                     plan.config.processor ? nullptr : plan.journal.get());
}

Intent transform(RunScope& scope, TargetPlan& plan) {
  const Context& context = scope.environment.context;
  // Read once, whatever the query does with them, so that every bad row is found and found once.
  for (FileUse& use : plan.files) {
    keep_rows(*scope.environment.engine, use);
  }
  scope.environment.engine->collect_bad_rows(plan.quarantine);
  Intent intent = run_query(scope, plan);
  intent.state = {.logic = plan.logic,
                  .audits = audit::Auditor::fingerprint_of(plan.config.audits),
                  .owns_table = plan.mode == WriteMode::Sync,
                  .is_stale = plan.leaves_stale,
                  .is_unchecked = plan.previous && plan.previous->is_unchecked && !intent.ownership.whole_table,
                  .time_ms = scope.clock_ms()};
  for (const TableUse& use : plan.tables) {
    if (use.is_followed) {
      intent.state.offsets[use.reader->name()] = use.reader->offset();
    }
  }
  for (const FileUse& use : plan.files) {
    intent.state.offsets[use.source->name] = use.ledger.store(context, plan.target.table());
  }
  for (const TopicUse& use : plan.topics) {
    intent.state.offsets[use.source->name] = use.until;
  }
  intent.consults_history = plan.mode == WriteMode::Upsert && !plan.only_moves_offsets();
  expect_unavailable_values(plan, intent);
  // Deletes that lack a sequence value need the same folding.
  intent.holds_unavailable |= intent.changes->rules().deletes_lack_sequence && intent.changes->delete_count() > 0;
  intent.is_streaming = !plan.topics.empty();
  const commit::PipelineState* published = plan.target.state().find(scope.run.pipeline);
  intent.displaced = plan.displaced;
  intent.recompute_reason = plan.reason;
  intent.moves_state = plan.is_adopted || published == nullptr || published->offsets != intent.state.offsets ||
                       published->logic != plan.logic || published->audits != intent.state.audits ||
                       published->is_doubtful || !published->rolled_back_to.empty() ||
                       (plan.mode == WriteMode::Sync && published->is_stale != plan.leaves_stale) ||
                       // Otherwise every later run of that day would recompute too.
                       (plan.time.is_daily && has_time_moved(scope, plan));
  return intent;
}

}  // namespace floeline::pipeline
