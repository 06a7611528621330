#include "pipeline/strategies/no_query.h"

#include "config/columns.h"
#include "pipeline/audits/waiting_list.h"
#include "pipeline/replay/replayed_batch.h"
#include "pipeline/strategies/closing.h"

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

class ReplayedRows final : public Strategy {
 public:
  ReplayedRows() : Strategy("replay") {}

  std::expected<Intent, std::string> changes(Transformer& transformer) const override {
    const TargetPlan& plan = transformer.plan();
    const RunContext& run_context = transformer.run_context();
    const exec::Batch rows =
        rows_still_waiting(run_context, plan, run_context.options.replay->rows, "was replayed", plan.bad_rows());
    data::MergeRules rules = plan.merge_rules();
    rules.later_wins = true;
    Intent intent{.changes = transformer.new_changes(std::move(rules), 0), .mode = plan.mode};
    intent.changes->add(source_of(rows));
    return intent;
  }
};

class Truncation final : public Strategy {
 public:
  Truncation() : Strategy("truncation") {}

  std::expected<Intent, std::string> changes(Transformer& transformer) const override {
    const TargetTable& target = transformer.plan().target;
    if (transformer.plan().mode->traits.keeps_versions) {
      data::MergeRules rules = transformer.plan().merge_rules();
      rules.deletes_lack_sequence = true;
      Intent intent{.changes = transformer.new_changes(std::move(rules), 0), .mode = transformer.plan().mode};
      close_versions(transformer, *intent.changes);
      return intent;
    }
    transformer.run_context().events().info("{} is emptied, as its source table was truncated", target.name());
    return Intent{.changes = new_changes(transformer.run_context().environment, target,
                                         {.compared = config::all_columns(target.schema())}, 0),
                  .ownership = {.whole_table = true}};
  }
};

}  // namespace

StrategyPtr without_rows() { return std::make_shared<NoRows>(); }

StrategyPtr by_truncation() { return std::make_shared<Truncation>(); }

StrategyPtr by_replayed_rows() { return std::make_shared<ReplayedRows>(); }

}  // namespace floeline::pipeline
