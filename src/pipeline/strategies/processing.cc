#include "pipeline/strategies/processing.h"

#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conformed_rows.h"
#include "pipeline/plan/target_shape.h"

namespace floeline::pipeline {
namespace {

constexpr std::string_view kChangesPrefix = "changes.";

bool can_be_scope(const iceberg::Type& source, const iceberg::Type& stored) {
  using enum iceberg::TypeId;
  const auto is_integer = [](const iceberg::Type& type) { return type.id == Int || type.id == Long; };
  return !source.is_floating() && !source.is_nested() && source.id != Variant &&
         (source.id == stored.id || (is_integer(source) && is_integer(stored)));
}

}  // namespace

std::vector<sql::RelationName> inputs_of(const exec::Processor& processor) {
  std::vector<sql::RelationName> inputs;
  for (const std::string& input : processor.inputs) {
    inputs.push_back(input.starts_with(kChangesPrefix)
                         ? sql::RelationName{.qualifier = "changes", .name = input.substr(kChangesPrefix.size())}
                         : sql::RelationName{.name = input});
  }
  return inputs;
}

std::string logic_of_processor(const exec::Processor& processor) {
  std::string logic = fmt::format("{}({}) {}", processor.name, join(processor.inputs), processor.version);
  // Rows that were published under a scope that did not hold are mended when it is corrected.
  for (const auto& [source, columns] : processor.scope) {
    logic += fmt::format(" {}({})", source, join(columns));
  }
  return logic;
}

sql::Scope declared_scope(const TargetPlan& plan, const sources::VersionedInput& input) {
  const exec::Processor& processor = *plan.config().processor;
  const auto declared = std::ranges::find_if(
      processor.scope, [&](const auto& entry) { return equals_ignoring_case(entry.first, input.name()); });
  if (declared == processor.scope.end() || declared->second.empty()) {
    return {.obstacle = fmt::format("{} declares none.", processor.name),
            .remedy = fmt::format("Give it a scope for {}: columns that it passes on, such that rows with one value "
                                  "there depend on no others.",
                                  input.name())};
  }
  sql::Scope scope;
  for (const std::string& name : declared->second) {
    const iceberg::Field* source = input.schema().find(name);
    const iceberg::Field* stored = plan.target.schema().find_ignoring_case(name);
    if (source == nullptr || stored == nullptr || !can_be_scope(source->type, stored->type)) {
      return {.obstacle = fmt::format("{} is not an exact column of one type in both tables.", printable(name)),
              .remedy = "Name a key, such as an integer, a string or a date, that is passed on unchanged."};
    }
    scope.columns.push_back({.result_column = plan.result_schema->GetFieldIndex(stored->name),
                             .expression = sql::quote_identifier(name),
                             .source_column = name});
  }
  return scope;
}

exec::RowSourcePtr process(Transformer& transformer) {
  const TargetPlan& plan = transformer.plan();
  std::vector<exec::RowSourcePtr> inputs;
  for (const sql::RelationName& relation : inputs_of(*plan.config().processor)) {
    inputs.push_back(transformer.session().source(relation));
  }
  return transformer.engine().process(*plan.config().processor, std::move(inputs));
}

exec::RowSourcePtr process_and_shape(Transformer& transformer) {
  const TargetPlan& plan = transformer.plan();
  exec::RowSourcePtr rows = process(transformer);
  // The types of an empty result may be no more than a library's guess.
  if (rows->estimated_rows() == 0 && plan.result_schema) {
    return exec::rows_of(plan.result_schema, {});
  }
  transformer.revise(with_columns(plan, rows->schema()));
  const iceberg::Schema stored{.fields = plan.target.stored_fields()};
  for (const auto& field : rows->schema()->fields()) {
    if (field->type()->id() == arrow::Type::NA && stored.find_ignoring_case(field->name()) == nullptr) {
      transformer.run_context().events().warn(
          "{} gives the new column {} no type, since every value is NULL. Cast it, or later values may not fit.",
          plan.config().processor->name, printable(field->name()));
    }
  }
  return rows;
}

void bind_processor_result(Transformer& transformer) {
  const TargetPlan& plan = transformer.plan();
  if (!plan.config().processor) {
    return;
  }
  const exec::RowSourcePtr none = exec::rows_of(plan.result_schema, {});
  if (const std::vector inputs = inputs_of(*plan.config().processor); inputs.size() == 1) {
    // After deletes alone there is nothing to give it, which much code cannot take.
    const exec::RowSourcePtr rows =
        transformer.engine().keep("Reading rows", transformer.session().source(inputs.front()));
    if (rows->estimated_rows() == 0) {
      transformer.session().bind(kProcessedRows, none);
      return;
    }
    transformer.session().bind(inputs.front(), rows);
  }
  const exec::RowSourcePtr result = process(transformer);
  if (result->estimated_rows() > 0 && plan.target.would_evolve_for(*result->schema())) {
    throw OtherColumns();
  }
  std::vector<iceberg::Field> fields = sources::without_made_by(plan.mode->traits, plan.target.schema().fields);
  const iceberg::Schema given{.fields = data::from_arrow(*result->schema(), plan.target.format_version())};
  std::vector<std::string> missing;
  for (const iceberg::Field& field : fields) {
    if (result->estimated_rows() == 0 || given.find_ignoring_case(field.name) != nullptr) {
      continue;
    }
    // Only a whole call can keep the column's stored values.
    if (plan.mode->traits.applies_changes) {
      throw OtherColumns();
    }
    if (!field.write_default) {
      missing.push_back(field.name);
    }
  }
  warn_of_missing(transformer.run_context().environment.context, plan.target, missing);
  std::ranges::for_each(fields, [](iceberg::Field& field) { field.required = false; });
  transformer.session().bind(
      kProcessedRows,
      result->estimated_rows() == 0 ? none : data::conformed_rows(result, fields, "Writing to " + plan.target.name()));
}

}  // namespace floeline::pipeline
