#include "pipeline/strategies/no_query.h"

#include "config/columns.h"

namespace floeline::pipeline {
namespace {

class NoRows final : public Strategy {
 public:
  NoRows() : Strategy("no rows") {}

  std::expected<Intent, std::string> changes(Transformer& transformer) const override {
    const TargetPlan& plan = transformer.plan();
    return Intent{.changes = transformer.new_changes(plan.retries_only() ? plan.merge_rules() : data::MergeRules{}, 0)};
  }
};

class Truncation final : public Strategy {
 public:
  Truncation() : Strategy("truncation") {}

  std::expected<Intent, std::string> changes(Transformer& transformer) const override {
    const TargetTable& target = transformer.plan().target;
    transformer.run_context().events().info("{} is emptied, as its source table was truncated", target.name());
    return Intent{.changes = new_changes(transformer.run_context().environment, target,
                                         {.compared = config::all_columns(target.schema())}, 0),
                  .ownership = {.whole_table = true}};
  }
};

}  // namespace

StrategyPtr without_rows() { return std::make_shared<NoRows>(); }

StrategyPtr by_truncation() { return std::make_shared<Truncation>(); }

}  // namespace floeline::pipeline
