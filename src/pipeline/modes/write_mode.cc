#include "pipeline/modes/write_mode.h"

#include <algorithm>

#include "pipeline/strategies/scoped.h"
#include "pipeline/strategies/whole_query.h"

namespace floeline::pipeline {

// Every write mode. Each function is defined in the mode's own file.
// clang-format off
#define FLOELINE_WRITE_MODES(MODE) \
  MODE(sync_mode) \
  MODE(upsert_mode) \
  MODE(append_mode) \
  MODE(history_mode)
// clang-format on

#define FLOELINE_DECLARE(function) const WriteMode& function();
#define FLOELINE_CALL(function) &function(),  // NOLINT(bugprone-macro-parentheses)
FLOELINE_WRITE_MODES(FLOELINE_DECLARE)

namespace {

std::vector<const WriteMode*> write_modes() { return {FLOELINE_WRITE_MODES(FLOELINE_CALL)}; }

}  // namespace

std::vector<std::string_view> write_mode_names() {
  std::vector<std::string_view> names;
  std::ranges::transform(write_modes(), std::back_inserter(names), &WriteMode::name);
  return names;
}

const WriteMode& write_mode_named(std::string_view name) {
  const std::vector<const WriteMode*> modes = write_modes();
  const auto found = std::ranges::find(modes, name, &WriteMode::name);
  ensure(found != modes.end(), "a write mode's name is checked where it is read");
  return **found;
}

const WriteMode& choose_write_mode(const config::Target& config, bool reads_batches, bool has_identifier) {
  if (config.write) {
    return write_mode_named(*config.write);
  }
  return !reads_batches ? sync_mode() : has_identifier ? upsert_mode() : append_mode();
}

void WriteMode::check_settings(const sources::TargetInfo& target) const {
  if (target.config.patches && !traits.applies_changes) {
    throw Error(ErrorKind::Config, "Only an upsert can patch the rows of {}", target.name())
        .with_hint("Give an identifier and upsert, or leave --on-update out.");
  }
}

OrObstacle<sql::Scope> WriteMode::find_scope(RunContext& run_context, const TargetPlan& plan,
                                             const sources::VersionedInput& input) const {
  return find_stored_scope(run_context, plan, input);
}

OrObstacle<StrategyPtr> WriteMode::incremental(RunContext& run_context, const TargetPlan& plan) const {
  return by_scope(run_context, plan);
}

StrategyPtr WriteMode::recompute(const TargetPlan& /*plan*/) const { return by_recompute(); }

}  // namespace floeline::pipeline
