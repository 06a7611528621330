#include "pipeline/strategies/strategy.h"

#include <algorithm>

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "data/columns/arrow_types.h"
#include "iceberg/types/schema_evolution.h"
#include "config/columns.h"
#include "pipeline/strategies/processing.h"

namespace floeline::pipeline {
namespace {

using config::WriteMode;

/// Values that are equal in the result must be equal once stored, and no others.
bool is_stored_faithfully(const TargetPlan& plan, const sql::ScopeColumn& column) {
  const arrow::Field& result = *plan.result_schema->field(column.result_column);
  const iceberg::Field* stored = plan.target.schema().find_ignoring_case(result.name());
  if (stored == nullptr) {
    return false;
  }
  const auto is_exact_number = [](const arrow::DataType& type) {
    return arrow::is_integer(type.id()) || arrow::is_decimal(type.id());
  };
  const auto stored_type = data::to_arrow(stored->type);
  return stored_type->id() == result.type()->id() || (is_exact_number(*stored_type) && is_exact_number(*result.type()));
}

Obstacle logic_changed(const TargetPlan& plan) {
  return {fmt::format("the {} or the table's definition changed", plan.config.processor ? "processor" : "query")};
}

std::optional<Obstacle> why_state_is_not_enough(const RunScope& scope, const TargetPlan& plan) {
  if (!plan.previous) {
    return Obstacle{plan.is_adopted ? "the table is being adopted" : "this is the first run"};
  }
  if (const auto volatility = plan.query.volatility()) {
    return Obstacle{*volatility, "Move it out of the pipeline, into the queries that read the table."};
  }
  if (has_time_moved(scope, plan)) {
    return Obstacle{
        fmt::format("its rows depend on the {}, through {}", plan.time.is_daily ? "date" : "time", *plan.time.call),
        plan.time.is_daily ? "" : "If the date is enough, use current_date, which recomputes once a day."};
  }
  // A state with no time is from a release whose fingerprints cannot be compared with these.
  if (plan.mode == WriteMode::Upsert && plan.previous->time_ms && plan.previous->logic != plan.logic) {
    return logic_changed(plan);
  }
  if (plan.mode != WriteMode::Sync) {
    return std::nullopt;
  }
  if (scope.options.full) {
    return Obstacle{"--full was given"};
  }
  if (plan.target.replaces_fields()) {
    return Obstacle{"a column is dropped or changes its type"};
  }
  if (plan.previous->is_doubtful) {
    return Obstacle{"the snapshot with this pipeline's state has expired or was rolled back"};
  }
  if (plan.previous->is_stale) {
    return Obstacle{"the table's rows were changed by someone else, or only partly recomputed"};
  }
  if (!plan.is_adopted && plan.previous->logic != plan.logic) {
    return logic_changed(plan);
  }
  if (std::ranges::any_of(plan.files, &FileUse::has_changes)) {
    return Obstacle{"the files changed, and a sync target reads them all",
                    "Use write: upsert or append to read only new files."};
  }
  for (const TableUse& use : plan.tables) {
    if (!plan.previous->offsets.contains(use.reader->name())) {
      return Obstacle{fmt::format("the source {} is new", use.reader->name())};
    }
    if (const auto reason = use.reader->why_unreadable(use.since)) {
      return Obstacle{*reason};
    }
    if (use.since.schema_id != use.reader->schema().id) {
      return Obstacle{fmt::format("the schema of {} changed", use.reader->table().name)};
    }
  }
  return std::nullopt;
}

std::optional<Obstacle> why_changes_are_not_enough(RunScope& scope, TargetPlan& plan) {
  const auto changed = std::ranges::count_if(plan.tables, &TableUse::has_changes);
  if (plan.mode == WriteMode::Append && changed > 1) {
    return Obstacle{"several sources changed, so the old result is subtracted from the new",
                    "Read one source as changes.<source>, and the others become lookups."};
  }
  for (TableUse& use : plan.tables) {
    if (auto obstacle = use.has_changes() ? find_scope(scope, plan, use) : std::nullopt) {
      return obstacle;
    }
  }
  return std::nullopt;
}

bool has_news(const TargetPlan& plan) {
  return !plan.previous || plan.is_adopted || !plan.previous->rolled_back_to.empty() ||
         plan.previous->audits != audit::Auditor::fingerprint_of(plan.config.audits) ||
         std::ranges::any_of(plan.files, &FileUse::has_changes) ||
         std::ranges::any_of(plan.topics, &TopicUse::has_moved) ||
         std::ranges::any_of(plan.topics,
                             [&](const TopicUse& use) { return !plan.previous->offsets.contains(use.source->name); }) ||
         std::ranges::any_of(plan.tables, &TableUse::has_moved);
}

}  // namespace

int target_column_of(const TargetPlan& plan, const sql::ScopeColumn& column) {
  return column_index(plan.target.schema(), plan.result_schema->field(column.result_column)->name(), "scope",
                      plan.target.name());
}

bool needs_scope_within_identifier(const TargetPlan& plan) {
  return plan.target.sequence() || (plan.config.quarantines() && !plan.target.identifier().empty());
}

std::optional<Obstacle> find_scope(RunScope& scope, const TargetPlan& plan, TableUse& use) {
  const std::string& name = use.reader->name();
  if (use.reader->config().mode == config::ReadMode::Full) {
    return Obstacle{fmt::format("the source {} has mode: full", name), "Use mode: net_changes."};
  }
  use.scope =
      plan.config.processor ? declared_scope(plan, use) : sql::derive_scope(scope.session, plan.query, use.relation());
  if (plan.mode == WriteMode::Append) {
    return use.scope.row_by_row
               ? std::nullopt
               : std::optional(Obstacle{fmt::format("a result row may depend on several rows of {}, so the old "
                                                    "result is subtracted from the new",
                                                    name),
                                        fmt::format("Read changes.{} to append from its new rows alone.", name)});
  }
  if (use.scope.columns.empty()) {
    return Obstacle{fmt::format("no result column is a scope of {}: {}", name, use.scope.obstacle), use.scope.remedy};
  }
  std::erase_if(use.scope.columns, [&](const sql::ScopeColumn& column) { return !is_stored_faithfully(plan, column); });
  if (use.scope.columns.empty()) {
    return Obstacle{fmt::format("the table does not store the columns that come from {} in the query's types", name),
                    "Cast the query's key columns to the table's types."};
  }
  const auto is_identifying = [&](const sql::ScopeColumn& column) {
    return std::ranges::contains(plan.target.identifier(), target_column_of(plan, column));
  };
  if (needs_scope_within_identifier(plan) && std::ranges::none_of(use.scope.columns, is_identifying)) {
    return Obstacle{
        fmt::format("with sequence_by or a quarantining audit, an identifier column must be a scope of {}, and none is",
                    name),
        fmt::format("Add {} to the identifier, or do without sequence_by and quarantine.",
                    plan.result_schema->field(use.scope.columns.front().result_column)->name())};
  }
  return std::nullopt;
}

void choose_strategy(RunScope& scope, TargetPlan& plan) {
  if (plan.reads_batches()) {
    plan.strategy = has_news(plan) ? Strategy::Batch : Strategy::Skip;
    return;
  }
  std::optional<Obstacle> obstacle = why_state_is_not_enough(scope, plan);
  if (!obstacle) {
    obstacle = why_changes_are_not_enough(scope, plan);
  }
  // A processor's columns are not known before its first call.
  const bool is_partial = scope.options.where && plan.mode == WriteMode::Sync && plan.result_schema &&
                          !plan.target.replaces_fields() && !has_new_stamps(plan);
  if (obstacle && !is_partial) {
    plan.strategy = Strategy::Recompute;
    plan.reason = obstacle->reason;
    plan.remedy = obstacle->remedy;
  } else if (is_partial || has_news(plan)) {
    plan.strategy = plan.mode == WriteMode::Append ? Strategy::Batch : Strategy::Scoped;
    plan.leaves_stale = obstacle.has_value();
    plan.reason = is_partial ? "--where was given" : "";
  }
}

}  // namespace floeline::pipeline
