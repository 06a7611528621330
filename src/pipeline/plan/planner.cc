#include "pipeline/plan/planner.h"

#include <algorithm>
#include <deque>

#include "data/columns/arrow_types.h"
#include "pipeline/audits/waiting_plan.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/plan/adoption.h"
#include "pipeline/plan/arrival_order.h"
#include "pipeline/plan/kept_sources.h"
#include "pipeline/plan/layout_plan.h"
#include "pipeline/plan/places.h"
#include "pipeline/plan/run_checks.h"
#include "pipeline/plan/target_shape.h"
#include "pipeline/replay/replayed_batch.h"
#include "pipeline/strategies/no_query.h"
#include "pipeline/strategies/processing.h"
#include "pipeline/strategies/strategy.h"
#include "pipeline/table/history_columns.h"
#include "sources/kept/kept_input.h"

namespace floeline::pipeline {
namespace {

using sources::Source;

std::shared_ptr<sql::Query> parse_query(RunContext& run_context, const TargetPlan& plan) {
  const config::Target& config = plan.config();
  ensure(!config.python || config.processor, "a target's processor is loaded before it is planned");
  if (plan.is_load) {
    return std::make_shared<sql::Query>();
  }
  const auto copy = [&] {
    return "SELECT * FROM " + (config.processor ? kProcessedRows.to_sql()
                                                : sql::quote_identifier(run_context.pipeline.sources.front()->name));
  };
  return at_query(
      config, [&] { return std::make_shared<sql::Query>(run_context.session(), config.sql ? *config.sql : copy()); });
}

const Source* source_named(const config::Pipeline& pipeline, const config::Target& target,
                           const sql::RelationName& relation) {
  const Source* source = find_source(pipeline, relation.name);
  if (source != nullptr && (relation.qualifier.empty() ||
                            (!source->traits.gives_batches && equals_ignoring_case(relation.qualifier, "changes")))) {
    return source;
  }
  std::vector<std::string> known;
  std::ranges::transform(pipeline.sources, std::back_inserter(known), &Source::name);
  const std::string_view reader = target.processor ? "processor" : "query";
  throw Error(ErrorKind::Config, "The {} reads {}, which is not one of the pipeline's sources", reader,
              printable(relation.to_string()))
      .with_hint("{} A {} names a table {}by its key under sources.", suggest(relation.name, known), reader,
                 target.processor ? "" : "as namespace.table, or ");
}

std::vector<SourceUse> find_uses(const config::Pipeline& pipeline, const config::Target& config,
                                 const sql::Query& query) {
  if (config.is_copy()) {
    return {{.source = pipeline.sources.front().get(), .use = {.reads_rows = true}}};
  }
  std::vector<SourceUse> uses;
  for (const sql::RelationName& relation : config.processor ? inputs_of(*config.processor) : query.relations()) {
    const Source* source = at_place(config.sql_place, [&] { return source_named(pipeline, config, relation); });
    auto found = std::ranges::find(uses, source, &SourceUse::source);
    if (found == uses.end()) {
      found = uses.insert(found, {.source = source});
    }
    (relation.qualifier.empty() ? found->use.reads_rows : found->use.reads_changes) = true;
  }
  return uses;
}

void tell_of_no_rows(const Context& context, const TargetTable& target) {
  if (target.exists()) {
    context.events.info("The files for {} have no rows", target.name());
  } else {
    context.events.info(
        "The files for {} have no rows to show their columns' types, so it is not created yet. To create it from a "
        "header, declare every column with --column NAME:TYPE (columns: in a pipeline).",
        target.name());
  }
}

/// Makes one target's plan, in two steps. A stream's batch starts where the hindmost target stands, so a run takes
/// every target as far as its starting point before it finishes any plan.
class Planner {
 public:
  Planner(RunContext& run_context, const config::Target& config)
      : run_context_(run_context),
        plan_(
            std::make_shared<TargetPlan>(TargetTable(run_context.environment, config, run_context.run.is_preview()))) {
    TargetPlan& plan = *plan_;
    plan.is_load = run_context.run.pipeline == kLoadPipeline;
    query_ = parse_query(run_context, plan);
    std::vector<SourceUse> uses = find_uses(run_context.pipeline, config, *query_);
    if (!plan.is_load) {
      choose_kept_sources(config, *query_, uses);
    }
    std::ranges::stable_sort(
        uses, {}, [](const SourceUse& one) { return std::pair(one.is_batch(), one.source->traits.is_stream); });
    if (const commit::PipelineState* own = plan.target.state().find(run_context.run.pipeline);
        own != nullptr && run_context.options.replay) {
      run_context.reading().as_of = own->offsets;
    }
    const std::vector<std::string> copied_identifier = open_versions(uses);
    at_place(config.place, [&] { open_inputs(uses, copied_identifier); });
    find_starting_point(run_context, plan);
    for (const auto& input : inputs_) {
      input->start_from(plan.previous ? &*plan.previous : nullptr);
    }
  }

  [[nodiscard]] const TargetPlan& draft() const { return *plan_; }

  PlanPtr finish() {
    TargetPlan& plan = *plan_;
    run_context_.engine().work_for({.home = [&plan] { return plan.target.home(); }});
    if (const auto& replay = run_context_.options.replay; replay && !replay->rows.empty()) {
      plan_without_query(by_replayed_rows());
    } else if (open_batches()) {
      const bool can_bind = !plan.only_moves_offsets() &&
                            !(plan.reads_streams() && run_context_.run.is_preview() && plan.reads_batches());
      can_bind ? plan_query() : plan_offsets();
    }
    plan_waiting_rows(run_context_, plan);
    // With no new file, a commit must still end the pause.
    if (!plan.strategy && plan.previous && !plan.previous->rolled_back_to.empty()) {
      plan_without_query(without_rows());
    }
    plan.layout_changes = planned_layout(run_context_, plan);
    return std::move(plan_);
  }

 private:
  void plan_without_query(StrategyPtr strategy) {
    plan_->target.assume_shape(plan_->info->identifier);
    plan_->logic = plan_->previous.value().logic;
    plan_->strategy = std::move(strategy);
    plan_->skips_query = true;
  }

  /// Fixes the version of each source that has versions. Gives the identifier that a new copy of one keeps.
  std::vector<std::string> open_versions(std::span<const SourceUse> uses) {
    std::vector<std::string> identifier;
    for (const SourceUse& one : uses) {
      const std::optional<sources::Version> version = one.source->version(run_context_.reading());
      if (version && plan_->config().is_copy() && !plan_->target.exists()) {
        identifier = version->identifier;
      }
    }
    return identifier;
  }

  /// Chooses the write mode, which decides how each source is read.
  void open_inputs(std::span<const SourceUse> uses, const std::vector<std::string>& copied_identifier) {
    TargetPlan& plan = *plan_;
    TargetTable& target = plan.target;
    if (plan.is_load && target.exists()) {
      inherit_history(*target.table().metadata, target.config());
    }
    std::vector<std::string> identifier = target.identifier_names();
    identifier = identifier.empty() ? copied_identifier : identifier;
    const auto batches =
        std::ranges::count_if(uses, [](const SourceUse& one) { return one.is_batch() || one.use.reads_changes; });
    plan.mode = &choose_write_mode(plan.config(), batches > 0, !identifier.empty());
    plan.copies_rows =
        plan.config().is_copy() && uses.front().is_batch() && uses.front().source->traits.copies_without_sql;
    target.write_as({.name = run_context_.run.pipeline,
                     .mode = plan.mode->traits,
                     .replaces_rules = run_context_.options.replaces_rules,
                     .orders_by_position = std::ranges::any_of(uses, [&](const SourceUse& one) {
                       return one.source->orders_by_position(plan.config(), *query_);
                     })});
    const auto is_other_pipeline = [&](const auto& entry) {
      return entry.first != run_context_.run.pipeline && entry.first != kLoadPipeline;
    };
    plan.info = std::make_shared<sources::TargetInfo>(sources::TargetInfo{
        .config = plan.config(),
        .query = query_,
        .names = sql::OutputNames(*query_),
        .columns_read = sql::ColumnsRead(*query_),
        .table = target.table(),
        .identifier = std::move(identifier),
        .mode = plan.mode->traits,
        .reads_batches = batches > 0 && !plan.mode->traits.owns_table,
        .stream_count = static_cast<std::size_t>(
            std::ranges::count_if(uses, [](const SourceUse& one) { return one.source->traits.is_stream; })),
        .has_several_origins = batches > 1 || std::ranges::any_of(target.state().pipelines, is_other_pipeline),
        .bad_rows = std::make_shared<engine::BadRows>(run_context_.environment.context),
        .inferred = target.inferred_types(),
        .erased = target.erased()});
    if (!plan.config().track.empty() && !plan.mode->traits.keeps_versions) {
      throw Error(ErrorKind::Usage, "--track says which changes start a version, so it needs --write history");
    }
    plan.mode->check_settings(*plan.info);
    for (const SourceUse& one : uses) {
      sources::ReadContext& reading = run_context_.reading();
      plan.inputs.push_back(inputs_.emplace_back(one.is_kept ? sources::open_kept_input(reading, *one.source, plan.info)
                                                             : one.source->open(reading, plan.info, one.use)));
    }
    plan.mode->check_query(plan);
  }

  /// With no new file there are no columns to check the query against, and nothing to do. A target that has been
  /// published from whole sources has got by without one, and may need recomputing all the same.
  [[nodiscard]] bool awaits_input() const {
    const TargetPlan& plan = *plan_;
    const auto reads_files = [](const InputPtr& input) {
      return input->source().traits.gives_batches && !input->is_stream();
    };
    return std::ranges::any_of(plan.inputs, reads_files) &&
           std::ranges::none_of(plan.inputs, &sources::Input::has_moved) &&
           !(!plan.reads_batches() && !plan.is_load && plan.previous);
  }

  /// False if the target must wait for rows.
  bool open_batches() {
    std::ranges::for_each(inputs_, &sources::Input::find_new);
    if (awaits_input()) {
      return false;
    }
    if (plan_->only_moves_offsets()) {
      return true;
    }
    sources::BatchColumns& all = plan_->batch_columns;
    for (const auto& input : inputs_) {
      const sources::BatchColumns columns = input->open_batch();
      all.untyped.append_range(columns.untyped);
      all.lacks_types |= columns.lacks_types;
      all.shown.append_range(columns.shown);
      all.declared.append_range(columns.declared);
      all.has_retyped |= columns.has_retyped;
      all.is_everything |= columns.is_everything;
    }
    if ((all.lacks_types && !plan_->target.exists()) || awaits_input()) {
      tell_of_no_rows(run_context_.environment.context, plan_->target);
      return false;
    }
    return true;
  }

  void plan_query() {
    TargetPlan& plan = *plan_;
    if (!plan.config().processor) {
      shape_after_query(run_context_, plan);
      for (const sql::RelationName& relation :
           plan.copies_rows ? std::vector<sql::RelationName>{} : query_->relations()) {
        query_->note_columns(run_context_.session().source(relation)->schema()->field_names());
      }
      at_place(plan.config().sql_place, [&] {
        plan.time = find_time_dependence(plan);
        plan.removals = plan_removals(run_context_, plan);
        plan.latest_wins = plan_latest_wins(run_context_, plan);
      });
    } else if (plan.target.exists()) {
      assume_stored_shape(plan);
    }
    plan.logic = logic_of(plan);
    choose_strategy(run_context_, plan);
  }

  /// A table is made only from rows, so until there are some the offsets have nowhere to go.
  void plan_offsets() {
    TargetPlan& plan = *plan_;
    if (run_context_.run.is_preview()) {
      choose_strategy(run_context_, plan);
    } else if (plan.target.exists()) {
      if (plan.mode->traits.keeps_versions) {
        // A truncation closes its versions.
        plan.target.assume_shape(plan.info->identifier);
      } else {
        plan.target.take_shape(plan.target.table().metadata->schema(), {});
      }
      plan.logic = plan.previous ? plan.previous->logic : "";
      choose_strategy(run_context_, plan);
    } else if (plan.bad_rows().count() > 0) {
      run_context_.events().warn("{} waits for a record that it can be created from. So far: {}", plan.target.name(),
                                 plan.bad_rows().example());
    }
  }

  RunContext& run_context_;
  std::shared_ptr<TargetPlan> plan_;
  /// The plan's own, while they may still change.
  std::shared_ptr<sql::Query> query_;
  std::vector<std::shared_ptr<sources::Input>> inputs_;
};

}  // namespace

std::vector<PlanPtr> make_plans(RunContext& run_context) {
  check_targets_are_distinct(run_context);
  std::deque<Planner> planners;
  std::vector<const TargetPlan*> drafts;
  std::vector<Error> failures;
  for (const config::Target& config : run_context.pipeline.targets) {
    note_failure(failures, [&] { drafts.push_back(&planners.emplace_back(run_context, config).draft()); });
  }
  if (failures.empty()) {
    check_options_apply(run_context, drafts);
  }
  std::vector<PlanPtr> plans;
  for (Planner& planner : planners) {
    note_failure(failures, [&] { plans.push_back(planner.finish()); });
  }
  throw_if_any(failures);
  return plans;
}

PlanPtr make_plan(RunContext& run_context, const config::Target& config) {
  return Planner(run_context, config).finish();
}

}  // namespace floeline::pipeline
