#include "pipeline/plan/run_checks.h"

#include "pipeline/publish/side_table.h"

namespace floeline::pipeline {

/// The pipeline's file cannot show this when only one of two names gives the default catalog.
void check_targets_are_distinct(const RunContext& run_context) {
  config::Catalogs& catalogs = run_context.environment.catalogs;
  for (const config::Target& first : run_context.pipeline.targets) {
    for (const config::Target& second : run_context.pipeline.targets) {
      if (&first == &second || &catalogs.of(first.table) != &catalogs.of(second.table)) {
        continue;
      }
      if (second.table.name == first.table.name) {
        throw Error(ErrorKind::Config, "{} and {} are one table, which is a target twice", first.table.to_string(),
                    second.table.to_string())
            .with_hint("Combine this query with the one at {}, using UNION ALL.", first.place)
            .at(second.place);
      }
      for (const config::Target& side : side_targets(first)) {
        if (second.table.name == side.table.name) {
          throw Error(ErrorKind::Config, "{} is the {} of {}, so it cannot be a target too", second.table.to_string(),
                      side.table.name.table.substr(side.table.name.table.rfind('_') + 1), first.table.to_string())
              .with_hint("Give this target another name.")
              .at(second.place);
        }
      }
    }
  }
}

void check_options_apply(const RunContext& run_context, std::span<const TargetPlan* const> plans) {
  const RunOptions& options = run_context.options;
  bool can_recompute = false;
  bool reads_files = false;
  for (const TargetPlan* plan : plans) {
    can_recompute |= plan->mode->traits.owns_table;
    reads_files |= std::ranges::any_of(plan->inputs, &sources::Input::can_give_again);
    const commit::PipelineState* state = plan->target.state().find(run_context.run.pipeline);
    if (state != nullptr && !state->rolled_back_to.empty() && !options.resume) {
      throw Error(ErrorKind::Config, "The pipeline {} is paused, since it was rolled back to run {}",
                  run_context.run.pipeline, state->rolled_back_to)
          .with_hint("Once the cause is put right, run it with --resume.");
    }
    if (const config::TableRef& table = plan->config().table; options.stage) {
      commit::require_branches(run_context.environment.catalogs.of(table), table.name);
    }
  }
  if (((options.full && !reads_files) || options.where) && !can_recompute && !options.is_one_of_several) {
    throw Error(ErrorKind::Usage, "--full and --where recompute a sync target, and the pipeline {} has none",
                run_context.pipeline.name)
        .with_hint("An upsert or append target holds history that the sources no longer have. Run it without them.");
  }
}

}  // namespace floeline::pipeline
