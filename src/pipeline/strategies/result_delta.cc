#include "pipeline/strategies/result_delta.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "exec/reshape.h"

namespace floeline::pipeline {
namespace {

class ResultDeltaApplier {
 public:
  ResultDeltaApplier(Transformer& transformer, const deltas::ResultDelta& delta)
      : transformer_(transformer),
        engine_(transformer.engine()),
        target_(transformer.plan().target),
        removed_(in_target(delta.removed, delta.removed_count)),
        added_(in_target(delta.added, delta.added_count)) {}

  /// Each removed row takes away one equal stored row.
  Intent by_content() {
    const TargetPlan& plan = transformer_.plan();
    const std::int64_t removals = removed_->estimated_rows();
    if (removals == 0) {
      Intent intent = empty_intent({});
      intent.changes->add(added_);
      return intent;
    }
    const std::vector<int> compared = compared_columns(plan);
    Intent intent = empty_intent({.compared = compared, .is_difference = true});
    intent.changes->add(data::all_as(data::ChangeType::Delete, removed_));
    intent.changes->add(data::all_as(data::ChangeType::Insert, added_));
    intent.ownership.matched_within = covering(engine_, target_, exec::select_columns(removed_, compared), compared);
    // A row that was quarantined is rightly not there.
    intent.expected_deletes = plan.config().quarantines() ? std::nullopt : std::optional(removals);
    return intent;
  }

  std::expected<Intent, std::string> by_identifier() {
    const std::vector<int>& identifier = target_.identifier();
    const exec::RowSourcePtr old_keys = exec::select_columns(removed_, identifier);
    const exec::RowSourcePtr new_keys = exec::select_columns(added_, identifier);
    const exec::RowSourcePtr fresh_keys =
        engine_.keep("Reading keys",
                     exec::first_columns(engine_.diff(old_keys, new_keys).added, static_cast<int>(identifier.size())));
    if (is_any_stored(fresh_keys)) {
      return std::unexpected("a new row has the identifier of a stored one");
    }
    Intent intent = empty_intent(transformer_.plan().merge_rules());
    std::optional<data::Region> region = region_of(
        engine_, target_, engine_.keep("Reading keys", exec::concatenate(old_keys->schema(), {old_keys, fresh_keys})),
        identifier, intent.changes->rules());
    if (!region) {
      return std::unexpected("the changed keys do not fit in memory");
    }
    intent.ownership.regions.push_back(std::move(*region));
    intent.changes->add(added_);
    return intent;
  }

 private:
  exec::RowSourcePtr in_target(const std::string& select, std::int64_t count) {
    return engine_.keep("Querying",
                        transformer_.fit(count == 0 ? exec::rows_of(transformer_.plan().result_schema, {})
                                                    : engine_.query(transformer_.session(), select, std::nullopt)));
  }

  /// There is no checkpoint, since a killed run's rows need not agree with this run's state.
  Intent empty_intent(data::MergeRules rules) {
    return {.changes = new_changes(transformer_.run_context().environment, target_, std::move(rules),
                                   removed_->estimated_rows() + added_->estimated_rows())};
  }

  bool is_any_stored(const exec::RowSourcePtr& keys) {
    if (keys->estimated_rows() == 0) {
      return false;
    }
    const std::vector<int>& identifier = target_.identifier();
    const exec::RowSourcePtr stored = engine_.keep(
        "Reading keys", exec::select_columns(engine_.scan(target_.table(), target_.head(), target_.schema(),
                                                          covering(engine_, target_, keys, identifier),
                                                          engine::KeyMatch{.keys = keys, .columns = identifier}),
                                             identifier));
    // A scan may give other rows too.
    return stored->estimated_rows() > 0 && engine_.diff(stored, keys).counts.inserted < keys->estimated_rows();
  }

  Transformer& transformer_;
  engine::Engine& engine_;
  const TargetTable& target_;
  exec::RowSourcePtr removed_;
  exec::RowSourcePtr added_;
};

}  // namespace

std::expected<Intent, std::string> apply_result_delta(Transformer& transformer, const deltas::ResultDelta& delta) {
  ResultDeltaApplier applier(transformer, delta);
  return transformer.plan().target.identifier().empty() ? applier.by_content() : applier.by_identifier();
}

}  // namespace floeline::pipeline
