#include "lifecycle/erasure/downstream.h"

#include <algorithm>

#include "config/catalogs/catalogs.h"
#include "data/columns/change_type.h"
#include "pipeline/plan/planner.h"
#include "pipeline/publish/side_table.h"
#include "sql/analysis/record_flow.h"

namespace floeline::lifecycle {
namespace {

/// Whether the target is given columns by which all the erased rows of its source are known.
bool carries_key(const PassedColumns& passed, std::span<const Match> matches) {
  return std::ranges::any_of(matches,
                             [&](const Match& match) { return match.covers && !passed.carry({&match, 1}).empty(); });
}

/// Whether a run removes what came from the rows that the input has lost.
bool follows_deletes(pipeline::RunContext& preview, const pipeline::TargetPlan& plan,
                     const sources::VersionedInput& input) {
  const sources::WriteTraits& mode = plan.mode->traits;
  return mode.owns_table || (mode.applies_changes && !mode.keeps_versions && input.use.reads_changes &&
                             sql::lets_through(preview.session(), plan.query(), input.changes_relation(),
                                               data::kChangeTypeColumn, data::to_string(data::ChangeType::Delete)));
}

/// Whether it has a quarantine table, which holds rows of its query that no run removes.
bool withholds_rows(const pipeline::Environment& environment, const config::Target& config) {
  const config::TableRef name = pipeline::side_target(config, pipeline::kQuarantineSuffix).table;
  return environment.catalogs.of(name).find(name.name).has_value();
}

}  // namespace

bool trace_downstream(pipeline::RunContext& preview, sql::Session& session, const pipeline::TargetPlan& plan,
                      const sources::VersionedInput& input, TargetErasure& source, Criteria& criteria) {
  const PassedColumns passed = passed_columns(preview, plan, input);
  std::vector<Match> carried = passed.carry(source.matches());
  TableErasure& from = source.table();
  if (from.search().tainted().empty()) {
    criteria.matches.append_range(carried);
    return true;
  }
  const auto takes_all = [&](const Match& match) {
    return std::ranges::all_of(
        carried, [&](const Match& other) { return other.columns != match.columns || other.takes_live_rows; });
  };
  bool is_traced = std::ranges::any_of(carried, takes_all);
  if (!plan.mode->traits.owns_table && !carries_key(passed, source.matches())) {
    if (const std::optional<Match> whole =
            match_of_whole_rows(preview.environment.context, session, from.subject().table, from.search(), passed)) {
      carried.append_range(whole->values ? passed.carry({&*whole, 1}) : std::vector<Match>{});
      is_traced = whole->covers;
    }
  }
  const bool is_covered = std::ranges::any_of(carried, &Match::covers);
  criteria.matches.append_range(carried);
  criteria.takes_all_former_rows |= !is_covered;
  // Without a scope, the query may have put their values into other rows.
  return ((is_traced && passed.are_scope) || follows_deletes(preview, plan, input)) &&
         (is_covered || !withholds_rows(preview.environment, plan.config()));
}

}  // namespace floeline::lifecycle
