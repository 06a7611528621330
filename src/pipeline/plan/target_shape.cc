#include "pipeline/plan/target_shape.h"

#include <algorithm>

#include <arrow/type.h>

#include "audit/auditor.h"
#include "data/columns/arrow_types.h"
#include "iceberg/metadata/metadata_json.h"
#include "pipeline/plan/places.h"
#include "pipeline/plan/query_columns.h"
#include "pipeline/strategies/processing.h"

namespace floeline::pipeline {
namespace {

void warn_of_untyped(const Context& context, const TargetTable& target, std::span<const std::string> untyped) {
  const iceberg::Schema stored{.fields = target.stored_fields()};
  std::vector<std::string> added;
  for (const std::string& name : untyped) {
    const iceberg::Field* field = target.schema().find_ignoring_case(name);
    if (field != nullptr && field->type.id == iceberg::TypeId::String && stored.find_ignoring_case(name) == nullptr) {
      added.push_back(name);
    }
  }
  if (!added.empty()) {
    context.events.warn(
        "{} gets the type string for {}, where every value is NULL. To choose a new column's type, use --column "
        "{}:TYPE (columns: in a pipeline).",
        target.name(), printable(join(added), 200), printable(added.front()));
  }
}

exec::SchemaPtr describe_query(RunContext& run_context, const TargetPlan& plan) {
  if (plan.copies_rows) {
    return plan.inputs.front()->batch().rows->schema();
  }
  plan.bind_inputs(run_context);
  return at_query(plan.config(), [&] {
    try {
      return run_context.session().describe(plan.query().text());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::Config) {
        throw;
      }
      // The query has been parsed, so what is left to go wrong is a name or a type.
      const Error unbound = error.with_cause(ErrorCause::QueryDoesNotBind);
      std::vector<InputPtr> batches = plan.inputs;
      std::erase_if(batches, [](const InputPtr& input) { return !input->source().traits.gives_batches; });
      throw batches.empty() ? unbound
                            : unbound.with_hint(
                                  "If the {}s{} lack a column, or its values suggest the wrong type, declare it under "
                                  "the source's columns:.",
                                  batches.front()->source().traits.unit, batches.front()->is_stream() ? " so far" : "");
    }
  });
}

/// Sets the result's columns, and gives those that go to the target.
arrow::FieldVector take_result(TargetPlan& plan, const exec::SchemaPtr& columns) {
  for (const sources::VersionedInput* input : plan.versioned_inputs()) {
    at_place(plan.config().sql_place, [&] { plan.names().refuse_case_clashes(input->schema()); });
  }
  // A star must not bring `_file` and its like along: they reach the target only when a select list names them.
  std::map<std::string, bool> is_wanted;
  for (const InputPtr& input : plan.inputs) {
    is_wanted.merge(input->added_columns());
  }
  plan.result_schema = columns;
  plan.result_columns.clear();
  arrow::FieldVector kept;
  for (int i = 0; i < columns->num_fields(); ++i) {
    if (const auto found = is_wanted.find(columns->field(i)->name());
        found == is_wanted.end() || std::exchange(found->second, false)) {
      plan.result_columns.push_back(i);
      kept.push_back(columns->field(i));
    }
  }
  return kept;
}

void shape_after(TargetPlan& plan, const exec::SchemaPtr& columns) {
  const arrow::Schema result(take_result(plan, columns));
  at_place(plan.config().place, [&] {
    std::vector<iceberg::Field> passed_on;
    for (const InputPtr& input : plan.inputs) {
      input->check_result(result);
      std::ranges::copy_if(input->typed_columns(), std::back_inserter(passed_on),
                           [&](const iceberg::Field& field) { return !plan.names().computes(field.name); });
    }
    if (plan.reads_streams() && plan.mode->traits.applies_changes) {
      plan.target.expect_scattered_updates();
    }
    if (std::ranges::any_of(plan.inputs, [](const InputPtr& input) { return input->source().traits.gives_batches; })) {
      plan.target.expect_inferred({.columns = plan.batch_columns, .target = plan.info});
    }
    plan.target.shape_for(result, plan.info->identifier, plan.mode->traits.applies_changes, passed_on);
  });
}

}  // namespace

void shape_after_query(RunContext& run_context, TargetPlan& draft) {
  const exec::SchemaPtr columns = describe_query(run_context, draft);
  draft.target.expect_lacking(lacked_columns(run_context, draft, *columns));
  if (!draft.copies_rows) {
    draft.target.expect_untyped(untyped_columns(run_context, draft, *columns));
  }
  shape_after(draft, columns);
  warn_of_untyped(run_context.environment.context, draft.target, draft.batch_columns.untyped);
}

void assume_stored_shape(TargetPlan& draft) {
  take_result(draft, data::to_arrow(draft.target.stored_fields()));
  at_place(draft.config().place, [&] { draft.target.assume_shape(draft.info->identifier); });
}

PlanPtr with_columns(TargetPlan plan, const exec::SchemaPtr& columns) {
  if (plan.mode->traits.owns_table && plan.previous && plan.previous->logic == plan.logic &&
      plan.batch_inputs().empty() && plan.batch_columns.shown.empty() &&
      std::ranges::all_of(plan.versioned_inputs(), &sources::VersionedInput::has_same_schema)) {
    // Only the data can have left a column out, as with rows that are made from dicts, so it is NULL and not lost.
    plan.target.expect_lacking(LackedColumns(1));
  }
  shape_after(plan, columns);
  plan.logic = logic_of(plan);
  return std::make_shared<TargetPlan>(std::move(plan));
}

std::string logic_of(const TargetPlan& plan) {
  const config::Target& config = plan.config();
  std::vector<std::string> parts = {
      config.processor ? logic_of_processor(*config.processor) : plan.query().canonical_form(),
      std::string(plan.mode->name), iceberg::serialize_schema(plan.target.schema()),
      std::to_string(plan.target.sequence().value_or(-1))};
  for (const int column : plan.target.identifier()) {
    parts.push_back(std::to_string(column));
  }
  for (const config::Audit& audit : config.audits) {
    if (audit.on_fail == config::OnFail::Quarantine) {
      parts.push_back(audit::Auditor::fingerprint_of(audit));
    }
  }
  for (const InputPtr& input : plan.inputs) {
    if (const std::optional<std::string> settings = input->logic()) {
      parts.push_back(*settings);
    }
  }
  if (config.patches) {
    parts.emplace_back("patch");
  }
  parts.append_range(config.track);
  return fingerprint(join(parts, "\n")).hex() + note_of_stamps(plan);
}

}  // namespace floeline::pipeline
