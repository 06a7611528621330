#include "pipeline/strategies/whole_query.h"

#include <arrow/type.h>

#include "base/text.h"
#include "exec/reshape.h"
#include "pipeline/plan/arrival_order.h"
#include "pipeline/strategies/closing.h"
#include "pipeline/strategies/given_rows.h"
#include "pipeline/strategies/processing.h"
#include "pipeline/strategies/removals.h"
#include "pipeline/strategies/source_pieces.h"
#include "sql/analysis/record_flow.h"

namespace floeline::pipeline {
namespace {

/// A join gives its rows in any order, but rows with one identifier go by the order in which they arrived. So their
/// numbers are carried through the query, and the result is sorted by them. Nothing if they cannot be.
std::optional<std::string> query_in_order_of_arrival(Transformer& transformer) {
  const TargetPlan& plan = transformer.plan();
  if (!sql::may_reorder(plan.query())) {
    return plan.query().text();
  }
  const sources::Input* input = sole_arriving_input(plan);
  if (input == nullptr) {
    return std::nullopt;
  }
  const std::string column(sql::kArrivalColumn);
  transformer.session().bind(input->relation(), exec::with_arrivals(transformer.batch_of(*input).rows, column));
  if (const auto select = passing_on(transformer.session(), plan, {{input->relation(), column}})) {
    return fmt::format("SELECT * EXCLUDE ({0}) FROM ({1}) ORDER BY {0}", column, *select);
  }
  transformer.bind();
  return std::nullopt;
}

Intent empty_intent(Transformer& transformer, data::MergeRules rules, std::int64_t expected_rows) {
  const TargetPlan& plan = transformer.plan();
  Intent intent{.changes = transformer.new_changes(std::move(rules), expected_rows),
                .ownership = {.whole_table = plan.mode->traits.owns_table}};
  if (plan.mode->traits.keeps_versions && !plan.reads_batches()) {
    close_versions(transformer, *intent.changes);
  }
  return intent;
}

/// For batches under --full: what they do not give again is removed, and what they give as it was stays.
Intent intent_for_batches(Transformer& transformer, data::MergeRules rules, std::int64_t expected_rows) {
  const TargetPlan& plan = transformer.plan();
  if (!plan.gives_everything()) {
    const exec::RowSourcePtr withdrawn = find_withdrawn_rows(transformer);
    Intent intent = empty_intent(transformer, withdrawn ? rules_for_withdrawal(plan, rules) : rules, expected_rows);
    if (withdrawn) {
      transformer.mark_inserts();
      intent.changes->add(withdrawn);
    }
    return intent;
  }
  rules.compared = compared_columns(plan);
  rules.sequence_binds_stored = false;
  Intent intent = empty_intent(transformer, std::move(rules), expected_rows);
  intent.ownership.whole_table = intent.needs_same_rows = true;
  return intent;
}

/// A processor's one call on all that the run reads. Its rows arrive in the order in which it gives them.
Intent process_whole(Transformer& transformer) {
  transformer.bind();
  const exec::RowSourcePtr rows = process_and_shape(transformer);
  data::MergeRules rules = transformer.plan().merge_rules();
  rules.later_wins |= transformer.plan().reads_streams() && transformer.plan().reads_batches();
  Intent intent = intent_for_batches(transformer, std::move(rules), rows->estimated_rows());
  intent.changes->add(transformer.fit(rows));
  add_processor_removals(transformer, rows, *intent.changes);
  return intent;
}

class ByBatch final : public Strategy {
 public:
  ByBatch() : Strategy("batch") {}

  std::expected<Intent, std::string> changes(Transformer& transformer) const override {
    const TargetPlan& plan = transformer.plan();
    if (plan.config().processor) {
      return process_whole(transformer);
    }
    transformer.bind();
    const bool reads_streams = std::ranges::any_of(plan.batch_inputs(), &sources::Input::is_stream);
    std::function<void()> check_duplicates = reads_streams ? nullptr : check_of_each_take(transformer);
    data::MergeRules rules = plan.merge_rules();
    const bool needs_order = plan.mode->traits.applies_changes && !plan.batch_inputs().empty() &&
                             (reads_streams || check_duplicates || rules.sequence || rules.later_wins);
    if (reads_streams || check_duplicates) {
      // Otherwise two rows with one identifier and no sequence are an error, as anywhere else.
      rules.later_wins = !needs_order || query_in_order_of_arrival(transformer).has_value();
    }
    Intent intent = intent_for_batches(transformer, std::move(rules), expected_rows(transformer));
    intent.check_duplicates = std::move(check_duplicates);
    add_batch(transformer, *intent.changes, needs_order);
    remember_given_rows(transformer, intent.changes->row_count());
    return intent;
  }

 private:
  /// A stream's small batches seldom grow by what they are joined to.
  static std::int64_t expected_rows(const Transformer& transformer) {
    return transformer.plan().reads_streams() ? transformer.batch_rows() : transformer.source_rows();
  }

  /// Parts that lack different columns are queried in turn, as if each came in a run of its own.
  static void add_batch(Transformer& transformer, engine::Changes& changes, bool needs_order) {
    const TargetPlan& plan = transformer.plan();
    const auto add = [&](const std::string& step, std::size_t part) {
      transformer.bind();
      const auto ordered = needs_order ? query_in_order_of_arrival(transformer) : std::nullopt;
      transformer.add_result(ordered.value_or(plan.query().text()), changes, step, part);
      add_removals(transformer, changes, part);
    };
    if (plan.copies_rows) {
      transformer.add_copy(changes);
      add_removals(transformer, changes);
    } else if (plan.target.lacked_by_part().size() <= 1) {
      add("", 0);
    } else {
      sources::Batch& batch = transformer.batch_of(*plan.inputs.back());
      const exec::RowSourcePtr whole = batch.rows;
      for (std::size_t part = 0; part < batch.parts.size(); ++part) {
        batch.rows = batch.parts[part].rows;
        add(fmt::format("part {} of {}", part, batch.parts.size()), part);
      }
      batch.rows = whole;
    }
  }
};

class ByRecompute final : public Strategy {
 public:
  ByRecompute() : Strategy("recompute", /*recomputes=*/true) {}

  std::expected<Intent, std::string> changes(Transformer& transformer) const override {
    const TargetPlan& plan = transformer.plan();
    if (plan.config().processor) {
      return process_whole(transformer);
    }
    Intent intent = empty_intent(transformer, plan.merge_rules(), transformer.source_rows());
    transformer.bind();
    if (plan.copies_rows) {
      transformer.add_copy(*intent.changes);
    } else if (const std::optional<SourcePieces> pieces = cut_into_pieces(transformer)) {
      for (std::size_t i = 0; i < pieces->rows.size(); ++i) {
        transformer.session().bind(pieces->relation, pieces->rows[i]);
        transformer.add_result(plan.query().text(), *intent.changes,
                               fmt::format("piece {} of {}", i, pieces->rows.size()));
      }
    } else {
      transformer.add_result(plan.select(), *intent.changes);
    }
    return intent;
  }
};

}  // namespace

StrategyPtr by_batch() { return std::make_shared<ByBatch>(); }

StrategyPtr by_recompute() { return std::make_shared<ByRecompute>(); }

}  // namespace floeline::pipeline
