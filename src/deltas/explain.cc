#include "deltas/explain.h"

#include "deltas/costs.h"
#include "deltas/tree/evaluator.h"

namespace floeline::deltas {
namespace {

class Explainer {
 public:
  Explainer(const QueryTree& tree, StateTable* state)
      : state_(state), costs_(tree, state), has_changed_(reached_by(tree, &sources::VersionedInput::has_changes)) {}

  void add(const Operator& op, int depth) {
    Description description = op.describe();
    if (!description.name.empty()) {
      const bool is_repeated = !seen_.insert(&op).second;
      lines.push_back({.depth = depth++,
                       .name = std::move(description.name),
                       .source = op.source() == nullptr ? "" : op.source()->input.name(),
                       .rule = std::move(description.rule),
                       .is_repeated = is_repeated});
      if (is_repeated) {
        return;
      }
      lines.back().stored_rows = op.is_stored ? std::optional(size_of(op, state_).rows) : std::nullopt;
      lines.back().most_bytes = has_changed_(op) ? std::optional(costs_.of_rule(op, has_changed_)) : std::nullopt;
    }
    for (const OperatorPtr& input : op.inputs) {
      add(*input, depth);
    }
  }

  std::vector<OperatorExplanation> lines;

 private:
  StateTable* state_;
  Costs costs_;
  HasChanged has_changed_;
  std::set<const Operator*> seen_;
};

}  // namespace

std::vector<OperatorExplanation> explain(const QueryTree& tree, StateTable* state) {
  Explainer explainer(tree, state);
  explainer.add(tree.root(), 0);
  return std::move(explainer.lines);
}

}  // namespace floeline::deltas
