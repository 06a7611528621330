#include "pipeline/strategies/added_rows.h"

#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conformed_rows.h"
#include "data/columns/row_text.h"
#include "pipeline/plan/target_shape.h"
#include "pipeline/strategies/processing.h"

namespace floeline::pipeline {
namespace {

void refuse_removals(const TargetPlan& plan, const data::RowDiff& diff, std::string_view what) {
  const auto may_have_removed = [](const sources::VersionedInput* input) {
    return input->has_changes() && !input->has_only_erased();
  };
  // An erasure takes its rows from the tables downstream itself.
  if (diff.counts.updated + diff.counts.deleted > 0 &&
      (std::ranges::any_of(plan.versioned_inputs(), may_have_removed) ||
       std::ranges::none_of(plan.versioned_inputs(), &sources::VersionedInput::has_only_erased))) {
    throw Error(ErrorKind::Input, "{} can only be appended to, but {} updated or deleted in {}, such as:\n{}",
                plan.target.name(),
                diff.counts.updated + diff.counts.deleted == 1
                    ? "1 row was"
                    : format_count(diff.counts.updated + diff.counts.deleted) + " rows were",
                what, data::format_table(*exec::head(*diff.removed, 3), "  "))
        .with_hint(
            "Use write: sync to follow such changes, or read changes.<source> and choose which of them to append.");
  }
}

void refuse_source_removals(const TargetPlan& plan) {
  for (const sources::VersionedInput* input : plan.versioned_inputs()) {
    if (input->has_changes() && !input->why_not_by_changes()) {
      refuse_removals(plan, input->changes(), input->source().address());
    }
  }
}

void bind_as_before(Transformer& transformer) {
  for (const sources::VersionedInput* input : transformer.plan().versioned_inputs()) {
    transformer.session().bind(input->relation(), input->whole_before());
  }
}

exec::RowSourcePtr subtract(Transformer& transformer, const exec::RowSourcePtr& before,
                            const exec::RowSourcePtr& after) {
  const data::RowDiff diff = transformer.engine().diff(before, after);
  refuse_removals(transformer.plan(), diff, "the query's result");
  return sources::without_change_type(diff.added);
}

class ByInsertedRows final : public Strategy {
 public:
  explicit ByInsertedRows(const sources::VersionedInput* changed) : Strategy("inserted rows"), changed_(changed) {}

  std::expected<Intent, std::string> changes(Transformer& transformer) const override {
    const TargetPlan& plan = transformer.plan();
    Intent intent{.changes = transformer.new_changes(plan.merge_rules(), transformer.source_rows())};
    if (changed_ != nullptr) {
      refuse_source_removals(plan);
      transformer.bind();
      transformer.session().bind(changed_->relation(), sources::without_change_type(changed_->changes().added));
      transformer.add_result(plan.query().text(), *intent.changes);
    }
    return intent;
  }

 private:
  const sources::VersionedInput* changed_;
};

class BySubtraction final : public Strategy {
 public:
  BySubtraction() : Strategy("subtraction", /*recomputes=*/true) {}

  std::expected<Intent, std::string> changes(Transformer& transformer) const override {
    transformer.bind();
    refuse_source_removals(transformer.plan());
    return transformer.plan().config().processor ? of_processor(transformer) : of_query(transformer);
  }

 private:
  static Intent of_query(Transformer& transformer) {
    const std::string& select = transformer.plan().query().text();
    Intent intent{.changes = transformer.new_changes(transformer.plan().merge_rules(), transformer.source_rows())};
    intent.changes->add_step("subtraction", [&] {
      const exec::RowSourcePtr after = transformer.keep(select);
      bind_as_before(transformer);
      return transformer.fit(subtract(transformer, transformer.keep(select), after));
    });
    return intent;
  }

  static Intent of_processor(Transformer& transformer) {
    exec::RowSourcePtr rows = process_and_shape(transformer);
    bind_as_before(transformer);
    if (const exec::RowSourcePtr before = process(transformer); before->estimated_rows() > 0) {
      const std::vector fields = data::from_arrow(*rows->schema(), transformer.plan().target.format_version());
      rows = subtract(transformer, data::conformed_rows(before, fields, "The earlier result"),
                      data::conformed_rows(rows, fields, "The result"));
    }
    transformer.revise(with_columns(transformer.plan(), rows->schema()));
    Intent intent{.changes = transformer.new_changes(transformer.plan().merge_rules(), rows->estimated_rows())};
    intent.changes->add(transformer.fit(rows));
    return intent;
  }
};

}  // namespace

StrategyPtr by_inserted_rows(const sources::VersionedInput* changed) {
  return std::make_shared<ByInsertedRows>(changed);
}

StrategyPtr by_subtraction() { return std::make_shared<BySubtraction>(); }

}  // namespace floeline::pipeline
