// `write: append`: every row is added once, and none is ever changed.

#include <algorithm>

#include "pipeline/strategies/added_rows.h"
#include "pipeline/strategies/scoped.h"

namespace floeline::pipeline {
namespace {

class Append final : public WriteMode {
 public:
  Append() : WriteMode("append", {}, "appends the rows of the query's whole result that it does not hold") {}

  data::MergeRules merge_rules(const TargetPlan& plan) const override {
    // A table that is adopted with no offsets may hold some of the result already.
    return {.compared = plan.is_adopted && !plan.previous ? compared_columns(plan) : std::vector<int>{}};
  }

  void check_settings(const sources::TargetInfo& target) const override {
    WriteMode::check_settings(target);
    if (target.config.sequence_by) {
      throw Error(ErrorKind::Config, "An append to {} keeps every row, so a sequence column has nothing to choose",
                  target.name())
          .with_hint("Give an identifier and upsert, or leave the sequence column out.");
    }
  }

  void check_query(const TargetPlan& plan) const override {
    if (const auto volatility = plan.query().volatility(); volatility && !plan.reads_batches()) {
      throw Error(ErrorKind::Config, "There is no telling which of the query's rows were appended already, since {}",
                  *volatility)
          .with_hint("Read changes.<source>, so that each row passes through the query once, or use write: sync.");
    }
  }

  OrObstacle<sql::Scope> find_scope(RunContext& run_context, const TargetPlan& plan,
                                    const sources::VersionedInput& input) const override {
    OrObstacle<sql::Scope> found = prove_scope(run_context, plan, input);
    if (found && !found->row_by_row) {
      return std::unexpected(sources::Obstacle{
          fmt::format("a result row may depend on several rows of {}, so the old result is subtracted from the new",
                      input.name()),
          fmt::format("Read changes.{} to append from its new rows alone.", input.name())});
    }
    return found;
  }

  OrObstacle<StrategyPtr> incremental(RunContext& run_context, const TargetPlan& plan) const override {
    std::vector<const sources::VersionedInput*> changed = plan.versioned_inputs();
    std::erase_if(changed, [](const sources::VersionedInput* input) { return !input->has_changes(); });
    if (changed.size() > 1) {
      return std::unexpected(sources::Obstacle{"several sources changed, so the old result is subtracted from the new",
                                               "Read one source as changes.<source>, and the others become lookups."});
    }
    if (changed.empty()) {
      return by_inserted_rows(nullptr);
    }
    return find_scope(run_context, plan, *changed.front()).transform([&](const sql::Scope&) {
      return by_inserted_rows(changed.front());
    });
  }

  StrategyPtr recompute(const TargetPlan& plan) const override {
    return plan.previous ? by_subtraction() : WriteMode::recompute(plan);
  }
};

}  // namespace

const WriteMode& append_mode() {
  static const Append mode;
  return mode;
}

}  // namespace floeline::pipeline
