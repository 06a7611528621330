#include "pipeline/plan/arrival_order.h"

#include <ranges>

#include <arrow/type.h>

#include "base/text.h"
#include "sql/analysis/record_flow.h"

namespace floeline::pipeline {

const sources::Input* sole_arriving_input(const TargetPlan& plan) {
  std::vector<const sources::Input*> batches = plan.batch_inputs();
  if (std::ranges::any_of(batches, &sources::Input::is_stream)) {
    std::erase_if(batches, std::not_fn(&sources::Input::is_stream));
  }
  return batches.size() == 1 ? batches.front() : nullptr;
}

std::optional<std::string> passing_on(sql::Session& session, const TargetPlan& plan,
                                      const std::vector<std::pair<sql::RelationName, std::string>>& columns) try {
  std::string text = plan.query().text();
  for (const auto& [relation, column] : columns) {
    text = sql::with_arrival(session, sql::Query(session, text), relation, column);
  }
  // A star brings further copies of those columns, wherever it stands.
  const exec::SchemaPtr numbered = session.describe(text);
  const arrow::FieldVector& wanted = plan.result_schema->fields();
  std::vector<std::string> selected;
  for (int i = 0; i < numbered->num_fields(); ++i) {
    if (const arrow::Field& field = *numbered->field(i); !field.name().starts_with(sql::kOwnColumnPrefix)) {
      if (selected.size() == wanted.size() || !field.type()->Equals(wanted[selected.size()]->type())) {
        return std::nullopt;
      }
      selected.push_back(fmt::format("#{} AS {}", i + 1, sql::quote_identifier(wanted[selected.size()]->name())));
    }
  }
  for (const auto& [relation, column] : columns) {
    if (numbered->GetAllFieldIndices(column).empty()) {
      return std::nullopt;
    }
    selected.push_back("numbered." + column);
  }
  return selected.size() == wanted.size() + columns.size()
             ? std::optional(fmt::format("SELECT {} FROM ({}) AS numbered", join(selected), text))
             : std::nullopt;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::Config) {
    throw;
  }
  return std::nullopt;
}

std::optional<LatestWins> plan_latest_wins(RunContext& run_context, const TargetPlan& plan) {
  const TargetTable& target = plan.target;
  if (plan.reads_batches() || plan.copies_rows || !plan.mode->traits.replaces_rows || target.identifier().empty() ||
      (plan.mode->traits.keeps_versions && target.sequence())) {
    return std::nullopt;
  }
  sql::Session& session = run_context.session();
  LatestWins latest;
  std::vector<std::pair<sql::RelationName, std::string>> columns;
  for (const sources::VersionedInput* input : plan.versioned_inputs()) {
    if (input->arrival_columns().empty() || plan.query().aggregates(input->relation())) {
      continue;
    }
    auto more = columns;
    std::ranges::for_each(input->arrival_columns(),
                          [&](const auto& name) { more.emplace_back(input->relation(), name); });
    session.bind(input->relation(), input->with_arrivals({}, std::nullopt));
    if (std::optional<std::string> select = passing_on(session, plan, more)) {
      latest.select = std::move(*select);
      latest.inputs.push_back(input);
      columns = std::move(more);
    } else {
      session.bind(input->relation(), input->whole());
    }
  }
  if (latest.inputs.empty()) {
    return std::nullopt;
  }
  plan.bind_inputs(run_context);
  const auto name_of = [&](int column) { return sql::quote_identifier(target.schema().fields[column].name); };
  const std::vector identifier(std::from_range, target.identifier() | std::views::transform(name_of));
  const std::vector arrivals(std::from_range, columns | std::views::values);
  // Rows of one file tie, and so are still refused as duplicates.
  latest.select = fmt::format(
      "SELECT * EXCLUDE ({}) FROM ({}) QUALIFY rank() OVER (PARTITION BY {} ORDER BY {}{} DESC) = 1", join(arrivals),
      latest.select, join(identifier), target.sequence() ? name_of(*target.sequence()) + " DESC NULLS FIRST, " : "",
      join(arrivals, " DESC, "));
  return latest;
}

}  // namespace floeline::pipeline
