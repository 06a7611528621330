#include "env/run.h"

#include <algorithm>

#include "env/borrowing.h"
#include "env/drop.h"
#include "lifecycle/side_tables.h"
#include "sources/erased_rows.h"

namespace floeline::env {
namespace {

using pipeline::Environment;

/// Only production's tables remember who was erased, and the sources may still have them.
void refuse_to_bring_back_erased(const Environment& environment, const config::TableRef& target) {
  const config::TableRef original = in_production(environment.catalogs, target);
  if (environment.catalogs.of(original).find(
          {original.name.name_space, original.name.table + sources::kErasedSuffix})) {
    throw Error(ErrorKind::Unsupported,
                "{} would have the rows that were erased from {}, since it cannot start from that", target.to_string(),
                original.to_string())
        .with_hint(
            "Leave this pipeline out with --exclude, or try it under a name of its own on sources that lack them.");
  }
}

void start_target(const Environment& environment, const config::Pipeline& pipeline, const config::TableRef& target,
                  bool may_borrow) {
  drop_with_sides(environment, target);
  if (!may_borrow || !borrow(environment, pipeline, target)) {
    drop_with_sides(environment, target);
    refuse_to_bring_back_erased(environment, target);
  }
}

/// False if all of them were there, and whole.
bool start_missing_targets(const Environment& environment, const config::Pipeline& pipeline) {
  bool has_started = false;
  for (const config::Target& target : pipeline.targets) {
    const std::optional<iceberg::Table> table = environment.catalogs.of(target.table).find(target.table.name);
    const bool is_lost = table && has_lost_files(environment.catalogs, target.table, *table);
    if (is_lost) {
      environment.context.events.info("{} is built again, as production no longer keeps the files that it began with",
                                      target.table.to_string());
    }
    if (!table || is_lost) {
      start_target(environment, pipeline, target.table, /*may_borrow=*/true);
      has_started = true;
    }
  }
  return has_started;
}

/// No pin holds an environment's offsets in production's tables. Starting again must not undo another pipeline's work.
bool must_start_again(const Environment& environment, const config::Pipeline& pipeline,
                      const pipeline::RunResult& result) {
  return result.error && result.error->cause() == ErrorCause::CannotContinue &&
         std::ranges::all_of(pipeline.targets, [&](const config::Target& target) {
           const std::optional<iceberg::Table> table = environment.catalogs.of(target.table).find(target.table.name);
           return !table || lifecycle::writers_of(*table->metadata) == std::vector{pipeline.name};
         });
}

}  // namespace

pipeline::RunResult run(const Environment& environment, const config::Pipeline& pipeline,
                        const pipeline::RunOptions& options) {
  const bool is_fresh = start_missing_targets(environment, pipeline);
  pipeline::RunResult result = pipeline::run(environment, pipeline, options);
  for (const bool may_borrow : {true, false}) {
    if (!(may_borrow && is_fresh) && must_start_again(environment, pipeline, result)) {
      environment.context.events.info("{}. So it is built again.", result.error->message());
      for (const config::Target& target : pipeline.targets) {
        start_target(environment, pipeline, target.table, may_borrow);
      }
      result = pipeline::run(environment, pipeline, options);
    }
  }
  return result;
}

}  // namespace floeline::env
