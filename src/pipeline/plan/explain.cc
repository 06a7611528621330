#include "pipeline/plan/explain.h"

#include <algorithm>
#include <ranges>

#include <arrow/type.h>

#include "base/text.h"
#include "deltas/costs.h"
#include "pipeline/audits/target_audits.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/plan/delta_plan.h"
#include "pipeline/plan/planner.h"
#include "pipeline/strategies/transformer.h"

namespace floeline::pipeline {
namespace {

sources::Extent extent_of(const TargetPlan& plan) {
  using enum sources::Extent;
  if (!plan.strategy || !plan.obstacle.reason.empty()) {
    return plan.strategy ? Everything : Nothing;
  }
  return plan.reads_batches() || std::ranges::any_of(plan.versioned_inputs(), &sources::VersionedInput::has_changes)
             ? Changes
             : NoRows;
}

sources::Explanation explain_input(RunContext& run_context, const TargetPlan& plan, const sources::Input& input) {
  sources::Explanation explanation{.name = input.name(), .origin = input.source().address()};
  input.explain(extent_of(plan), explanation);
  if (input.versioned() == nullptr || plan.reads_batches() || !plan.result_schema || plan.copies_rows) {
    return explanation;
  }
  // What a change to it would lead to, whether or not it has one now.
  plan.bind_inputs(run_context);
  if (const std::optional<std::string> volatility = plan.query().volatility()) {
    explanation.obstacle = *volatility;
  } else if (const auto found = plan.mode->find_scope(run_context, plan, *input.versioned())) {
    for (const sql::ScopeColumn& column : found->columns) {
      explanation.scope.push_back(plan.result_schema->field(column.result_column)->name());
    }
  } else {
    explanation.obstacle = found.error().reason;
    explanation.remedy = found.error().remedy;
  }
  return explanation;
}

/// What a change to each source would lead to is then the operators' matter.
void explain_deltas(RunContext& run_context, const TargetPlan& plan, TargetExplanation& target) {
  const OrObstacle<DeltaPlanPtr> found = plan_deltas(run_context, plan);
  if (!found) {
    target.why_no_deltas = found.error().reason;
    return;
  }
  const auto& [tree, state] = **found;
  target.operators = deltas::explain(*tree, state.get());
  target.recompute_bytes = deltas::Costs(*tree, state.get()).of_recompute();
  for (const sources::VersionedInput* input : plan.versioned_inputs()) {
    sources::Explanation& source = *std::ranges::find(target.sources, input->name(), &sources::Explanation::name);
    const auto is_it = [&](const sources::VersionedInput& one) { return &one == input; };
    if (!is_read_only_whole(*input) && !why_deltas_gain_nothing(*tree, is_it)) {
      source.obstacle.clear();
      source.remedy.clear();
    }
  }
}

TargetExplanation explain_plan(RunContext& run_context, const TargetPlan& plan) {
  TargetExplanation target{.table = plan.target.name(),
                           .mode = std::string(plan.mode->name),
                           .creates_table = !plan.target.exists() && plan.strategy,
                           .strategy = !plan.strategy                 ? "up_to_date"
                                       : plan.obstacle.reason.empty() ? "incremental"
                                                                      : "recompute",
                           .reason = plan.obstacle.reason,
                           .remedy = plan.obstacle.remedy,
                           .schema_changes = plan.target.schema_changes(),
                           .layout_changes = plan.layout_changes};
  for (const InputPtr& input : plan.inputs) {
    target.sources.push_back(explain_input(run_context, plan, *input));
  }
  explain_deltas(run_context, plan, target);
  return target;
}

/// Why the pipeline cannot run before one of its siblings has, if it cannot. Tables in `planned` are taken to exist.
std::optional<std::string> find_awaited_table(config::Catalogs& catalogs, const config::Pipeline& pipeline,
                                              std::span<const config::Pipeline> siblings,
                                              const PlannedTables& planned) {
  const auto awaiting = [](const config::TableRef& table, const config::Pipeline& writer) {
    return fmt::format("{} does not exist until the pipeline {} has run", table.to_string(), writer.name);
  };
  for (const sources::SourcePtr& source : pipeline.sources) {
    for (const config::Pipeline& sibling : siblings) {
      if (!is_published_by(catalogs, *source, sibling)) {
        continue;
      }
      if (const config::TableRef& table = *source->table();
          planned.find(catalogs, table) == nullptr && !catalogs.of(table).find(table.name)) {
        return awaiting(table, sibling);
      }
    }
  }
  // An audit needs the table itself, and not only its schema.
  for (const config::Audit& audit :
       pipeline.targets | std::views::transform(&config::Target::audits) | std::views::join) {
    const std::optional<config::TableRef> table = table_referred_to(audit);
    for (const config::Pipeline& sibling : table ? siblings : std::span<const config::Pipeline>()) {
      if (sibling.name != pipeline.name && target_for(catalogs, *table, sibling) != nullptr &&
          !catalogs.of(*table).find(table->name)) {
        return awaiting(*table, sibling);
      }
    }
  }
  return std::nullopt;
}

/// A query over a topic, or over files of which none is new, cannot be bound. Its names must tell instead.
void refuse_dropped_names(const RunContext& run_context, const TargetPlan& plan) {
  const sql::OutputNames& names = plan.names();
  std::vector<iceberg::Field> at_hand;
  for (const InputPtr& input : plan.inputs) {
    at_hand.append_range(input->known_columns());
  }
  for (const InputPtr& input : plan.inputs) {
    if (input->source().table() == nullptr) {
      continue;
    }
    const config::TableRef& name = *input->source().table();
    const std::optional<iceberg::Table> now = run_context.environment.catalogs.of(name).find(name.name);
    for (const iceberg::Field& field : now ? now->metadata->schema().fields : std::vector<iceberg::Field>{}) {
      const auto is_namesake = [&](const iceberg::Field& other) {
        return equals_ignoring_case(other.name, field.name);
      };
      if (names.mentions(field.name) && !names.computes(field.name) && std::ranges::none_of(at_hand, is_namesake)) {
        throw Error(ErrorKind::Config, "The query names {}, which {} would no longer have", printable(field.name),
                    name.to_string())
            .at(plan.config().sql_place);
      }
    }
  }
}

/// Checks what can be checked of a plan, and notes the schema that it would give its table.
void settle_plan(RunContext& run_context, const PlanPtr& made, PlannedTables& planned) {
  const TargetPlan& plan = *made;
  if (plan.config().processor) {
    return;
  }
  if (!plan.result_schema) {
    refuse_dropped_names(run_context, plan);
    return;
  }
  // Making them checks them.
  std::ignore = Transformer(run_context, made).audits();
  planned.add(run_context.environment.catalogs, plan.target);
}

Environment planning_against(Environment environment, const PlannedTables& planned) {
  environment.planned = &planned;
  return environment;
}

/// What keeps the pipeline from being planned against those tables, if anything does. They gain its own.
std::optional<Error> why_unplannable(const Environment& given, const config::Pipeline& pipeline,
                                     const RunOptions& options, PlannedTables& planned) {
  // The run that asks is still using its own session, and nothing here is a part of it.
  const Environment environment{
      .context = given.context, .catalogs = given.catalogs, .catalog_flags = given.catalog_flags, .planned = &planned};
  try {
    RunContext run_context(environment, pipeline, options);
    for (const config::Target& config : pipeline.targets) {
      settle_plan(run_context, make_plan(run_context, config), planned);
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Transient || error.kind() == ErrorKind::Interrupted) {
      throw;
    }
    return error;
  }
  return std::nullopt;
}

}  // namespace

void check_readers_bind(const Environment& environment, const config::Pipeline& writer,
                        std::span<const TargetTable* const> tables, const RunOptions& options) {
  const auto changed = std::ranges::find_if(tables, &TargetTable::replaces_fields);
  const auto reads = [&](const config::Pipeline& reader, const config::Pipeline* other) {
    return reads_from(environment.catalogs, reader, *other);
  };
  if (changed == tables.end() ||
      std::ranges::none_of(environment.later_pipelines, [&](const auto& later) { return reads(later, &writer); })) {
    return;
  }
  PlannedTables with_change(/*hides_lost_columns=*/true);
  PlannedTables without_change(/*hides_lost_columns=*/true);
  std::ranges::for_each(tables, [&](const TargetTable* table) { with_change.add(environment.catalogs, *table); });
  std::vector<const config::Pipeline*> affected = {&writer};
  for (const config::Pipeline& later : environment.later_pipelines) {
    if (later.fault) {
      continue;
    }
    const std::optional<Error> error = why_unplannable(environment, later, options, with_change);
    const std::optional<Error> anyway = why_unplannable(environment, later, options, without_change);
    if (std::ranges::none_of(affected, [&](const config::Pipeline* other) { return reads(later, other); })) {
      continue;
    }
    affected.push_back(&later);
    // A pipeline that fails with the very same error without the change is no reason to hold it back.
    if (error && error->kind() == ErrorKind::Config && !(anyway && anyway->message() == error->message())) {
      throw Error(ErrorKind::Config, "{} would {}, and then the pipeline {} could not run. Nothing was published.\n{}",
                  (*changed)->name(), printable(join((*changed)->schema_changes(), " and "), 400), later.name,
                  error->message())
          .with_hint("Change {} to match, or keep the column as it was.", later.file);
    }
  }
}

std::vector<TargetExplanation> explain(const Environment& given, const config::Pipeline& pipeline,
                                       const RunOptions& options, std::span<const config::Pipeline> siblings,
                                       PlannedTables& planned) {
  const Environment environment = planning_against(given, planned);
  const std::optional<std::string> awaited =
      find_awaited_table(environment.catalogs, pipeline, siblings, PlannedTables());
  const bool can_bind = !find_awaited_table(environment.catalogs, pipeline, siblings, planned);
  RunContext run_context(environment, pipeline, options);
  std::vector<TargetExplanation> targets;
  for (const config::Target& config : pipeline.targets) {
    if (awaited) {
      if (can_bind) {
        settle_plan(run_context, make_plan(run_context, config), planned);
      }
      const TargetTable table(environment, config);
      targets.push_back(
          {.table = table.name(), .creates_table = !table.exists(), .strategy = "waiting", .reason = *awaited});
      continue;
    }
    const PlanPtr plan = make_plan(run_context, config);
    settle_plan(run_context, plan, planned);
    targets.push_back(explain_plan(run_context, *plan));
  }
  return targets;
}

}  // namespace floeline::pipeline
