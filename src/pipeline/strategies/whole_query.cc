#include "pipeline/strategies/whole_query.h"

#include <arrow/type.h>

#include "base/text.h"
#include "exec/reshape.h"
#include "pipeline/strategies/processing.h"
#include "pipeline/strategies/removals.h"
#include "pipeline/strategies/source_pieces.h"
#include "sql/analysis/record_flow.h"

namespace floeline::pipeline {
namespace {

/// A join gives its rows in any order, but records with one identifier go by offset. So their numbers are carried
/// through the query, and the result is sorted by them. Nothing if they cannot be.
std::optional<std::string> query_in_order_of_arrival(Transformer& transformer) {
  const TargetPlan& plan = transformer.plan();
  if (plan.info->stream_count > 1) {
    return std::nullopt;
  }
  const sources::Input& stream = *plan.inputs.back();
  const sql::RelationName relation = stream.relation();
  transformer.session().bind(relation,
                             exec::with_arrivals(transformer.batch_of(stream).rows, std::string(sql::kArrivalColumn)));
  try {
    const std::string text = sql::with_arrival(transformer.session(), plan.query(), relation);
    const exec::SchemaPtr numbered = transformer.session().describe(text);
    std::vector<std::string> columns;
    bool is_same = numbered->fields().back()->name().starts_with(sql::kArrivalColumn);
    for (int i = 0; i < numbered->num_fields(); ++i) {
      if (const arrow::Field& field = *numbered->field(i); !field.name().starts_with(sql::kArrivalColumn)) {
        is_same = is_same && std::ssize(columns) < plan.result_schema->num_fields() &&
                  field.type()->Equals(plan.result_schema->field(static_cast<int>(columns.size()))->type());
        columns.push_back(fmt::format("#{}", i + 1));
      }
    }
    if (is_same && std::ssize(columns) == plan.result_schema->num_fields()) {
      return fmt::format("SELECT {} FROM ({}) AS numbered ORDER BY numbered.{}", join(columns), text,
                         sql::kArrivalColumn);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Config) {
      throw;
    }
  }
  transformer.bind();
  return std::nullopt;
}

Intent empty_intent(Transformer& transformer, data::MergeRules rules, std::int64_t expected_rows) {
  return {.changes = transformer.new_changes(std::move(rules), expected_rows),
          .ownership = {.whole_table = transformer.plan().mode->traits.owns_table}};
}

/// A processor's one call on all that the run reads. Its rows arrive in the order in which it gives them.
Intent process_whole(Transformer& transformer) {
  transformer.bind();
  const exec::RowSourcePtr rows = process_and_shape(transformer);
  data::MergeRules rules = transformer.plan().merge_rules();
  rules.later_wins |= transformer.plan().reads_streams();
  Intent intent = empty_intent(transformer, std::move(rules), rows->estimated_rows());
  intent.changes->add(transformer.fit(rows));
  add_processor_removals(transformer, rows, *intent.changes);
  return intent;
}

/// Parts that lack different columns are queried in turn, as if each came in a run of its own.
void add_parts(Transformer& transformer, engine::Changes& changes) {
  const TargetPlan& plan = transformer.plan();
  sources::Batch& batch = transformer.batch_of(*plan.inputs.back());
  const exec::RowSourcePtr whole = batch.rows;
  for (std::size_t part = 0; part < batch.parts.size(); ++part) {
    batch.rows = batch.parts[part].rows;
    transformer.bind();
    transformer.add_result(plan.query().text(), changes, fmt::format("part {} of {}", part, batch.parts.size()), part);
    add_removals(transformer, changes, part);
  }
  batch.rows = whole;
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
    data::MergeRules rules = plan.merge_rules();
    std::optional<std::string> select = plan.query().text();
    if (plan.reads_streams()) {
      if (plan.mode->traits.applies_changes && sql::may_reorder(plan.query())) {
        select = query_in_order_of_arrival(transformer);
      }
      // Otherwise two rows with one identifier and no sequence are an error, as anywhere else.
      rules.later_wins = select.has_value();
    }
    Intent intent = empty_intent(transformer, std::move(rules), expected_rows(transformer));
    if (plan.copies_rows) {
      transformer.add_copy(*intent.changes);
    } else if (plan.target.lacked_by_part().size() > 1) {
      add_parts(transformer, *intent.changes);
      return intent;
    } else {
      transformer.add_result(select.value_or(plan.query().text()), *intent.changes);
    }
    add_removals(transformer, *intent.changes);
    return intent;
  }

 private:
  /// A stream's small batches seldom grow by what they are joined to.
  static std::int64_t expected_rows(const Transformer& transformer) {
    return transformer.plan().reads_streams() ? transformer.batch_rows() : transformer.source_rows();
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
      transformer.add_result(plan.query().text(), *intent.changes);
    }
    return intent;
  }
};

}  // namespace

StrategyPtr by_batch() { return std::make_shared<ByBatch>(); }

StrategyPtr by_recompute() { return std::make_shared<ByRecompute>(); }

}  // namespace floeline::pipeline
