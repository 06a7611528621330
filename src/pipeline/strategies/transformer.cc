#include "pipeline/strategies/transformer.h"

#include <algorithm>

#include <arrow/type.h>

#include "data/columns/arrow_types.h"
#include "exec/reshape.h"
#include "pipeline/audits/target_audits.h"
#include "pipeline/audits/waiting_rows.h"
#include "pipeline/replay/replayed_batch.h"

namespace floeline::pipeline {
namespace {

/// The relation whose rows arrived in an order that matters, if the target reads one.
sql::RelationName arriving_relation(const TargetPlan& plan) {
  if (const std::vector<const sources::Input*> batches = plan.batch_inputs(); !batches.empty()) {
    const auto stream = std::ranges::find_if(batches, &sources::Input::is_stream);
    return (stream == batches.end() ? batches.front() : *stream)->relation();
  }
  for (const sources::VersionedInput* input : plan.versioned_inputs()) {
    if (input->use.reads_changes) {
      return input->changes_relation();
    }
  }
  return {};
}

/// The columns of a part that it does not lack.
exec::RowSourcePtr own_columns_of(const sources::Batch::Part& part) {
  std::vector<int> columns = exec::leading_columns(part.rows->schema()->num_fields());
  std::erase_if(columns, [&](int column) {
    return std::ranges::contains(part.lacked, part.rows->schema()->field(column)->name());
  });
  return exec::select_columns(part.rows, std::move(columns));
}

}  // namespace

Transformer::Transformer(RunContext& run_context, PlanPtr plan, engine::Checkpoint* checkpoint)
    : run_context_(run_context),
      plan_(std::move(plan)),
      checkpoint_(checkpoint),
      waiting_(plan_->waiting ? std::make_unique<WaitingRows>(run_context, plan_) : nullptr) {
  for (const InputPtr& input : plan_->inputs) {
    batches_[input.get()] = input->batch();
  }
}

Transformer::~Transformer() = default;

void Transformer::read() {
  for (const InputPtr& input : plan().inputs) {
    batch_of(*input) = input->read(/*by_part=*/plan().target.lacked_by_part().size() > 1);
    batch_rows_ += batch_of(*input).rows ? batch_of(*input).rows->estimated_rows() : 0;
  }
}

std::int64_t Transformer::source_rows() const {
  std::int64_t rows = 0;
  for (const auto& [input, batch] : batches_) {
    rows += (input->versioned() != nullptr ? input->versioned()->whole() : batch.rows)->estimated_rows();
  }
  return rows;
}

void Transformer::bind(const sql::Query& query) {
  if (plan().copies_rows) {
    return;
  }
  for (const InputPtr& input : plan().inputs) {
    input->bind(session(), query, batch_of(*input));
  }
  for (const sources::VersionedInput* input : plan().latest_wins.value_or(LatestWins{}).inputs) {
    session().bind(input->relation(),
                   input->with_arrivals(query.filter_on(input->relation(), input->schema()), std::nullopt));
  }
}

exec::RowSourcePtr Transformer::keep(const std::string& select) {
  return engine().keep("Querying", engine().query(session(), select, std::nullopt));
}

exec::RowSourcePtr Transformer::fit(exec::RowSourcePtr rows, std::size_t part) const {
  // The names are the query's own, since a subquery may have renamed duplicates.
  arrow::FieldVector fields;
  for (const int column : plan().result_columns) {
    fields.push_back(plan().result_schema->field(column));
  }
  rows = plan().target.fit(exec::rearrange(std::move(rows), arrow::schema(fields), plan().result_columns), part);
  return as_change(std::move(rows));
}

exec::RowSourcePtr Transformer::as_change(exec::RowSourcePtr rows) const {
  if (const auto& replay = run_context_.options.replay; replay && !replay->run_id.empty()) {
    rows = rows_not_overtaken(run_context_, plan(), replay->run_id, *rows);
  }
  const bool is_marked = rows->schema()->num_fields() > std::ssize(plan().target.fields_of_part(0));
  return marks_inserts_ && !is_marked ? data::all_as(data::ChangeType::Insert, std::move(rows)) : rows;
}

std::unique_ptr<engine::Changes> Transformer::new_changes(data::MergeRules rules, std::int64_t expected_rows) {
  if (auto upsert = waiting_ ? waiting_->new_upsert(rules) : nullptr) {
    return upsert;
  }
  // A processor has already run by the time its rows are added, so saving them would spare a rerun nothing.
  return pipeline::new_changes(run_context_.environment, plan().target, std::move(rules), expected_rows,
                               plan().config().processor ? nullptr : checkpoint_);
}

void Transformer::add_result(const std::string& select, engine::Changes& changes, std::string_view step,
                             std::size_t part) {
  const data::MergeRules& rules = changes.rules();
  const bool keeps_order =
      (rules.sequence || (rules.later_wins && (rules.history || !rules.appends()))) && !rules.ties_by_content;
  changes.add_step(fmt::format("{}\n{}", step, select), [&] {
    const auto ordered_by = keeps_order ? std::optional(arriving_relation(plan())) : std::nullopt;
    return fit(engine().query(session(), select, ordered_by), part);
  });
}

void Transformer::add_copy(engine::Changes& changes) {
  const sources::Batch& batch = batch_of(*plan().inputs.front());
  if (plan().target.lacked_by_part().size() <= 1) {
    changes.add(fit(batch.rows));
  } else {
    for (std::size_t part = 0; part < batch.parts.size(); ++part) {
      changes.add(as_change(plan().target.fit(own_columns_of(batch.parts[part]), part)));
    }
  }
  // A batch that is copied may not have been read before, so only now is its count known.
  batch_rows_ = changes.row_count();
}

std::unique_ptr<TargetAudits> Transformer::audits() {
  if (plan().config().audits.empty()) {
    return nullptr;
  }
  refuse_references_to_targets(run_context_.environment.catalogs, run_context_.pipeline, plan().config());
  std::vector<AuditInput> inputs = versions_for_audits(run_context_);
  for (const sources::Input* input : plan().batch_inputs()) {
    // They are made before the batch is read, and must see it as it is afterwards.
    const sources::Batch& batch = batch_of(*input);
    inputs.push_back({.name = input->relation(),
                      .rows = batch.rows ? exec::lazy_rows(batch.rows->schema(), 0, [&batch] { return batch.rows; })
                                         : exec::rows_of(data::to_arrow(input->known_columns()), {})});
  }
  for (const sources::VersionedInput* input : plan().versioned_inputs()) {
    if (input->source().traits.gives_batches) {
      inputs.push_back(
          {.name = input->relation(),
           .rows = exec::lazy_rows(data::to_arrow(input->schema().fields), 0, [input] { return input->whole(); })});
    }
  }
  return std::make_unique<TargetAudits>(run_context_.environment, session(), plan().target, std::move(inputs),
                                        run_context_.options.waived);
}

}  // namespace floeline::pipeline
