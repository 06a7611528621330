#include <algorithm>

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "data/columns/arrow_types.h"
#include "pipeline/strategies/changed_source.h"
#include "pipeline/strategies/processing.h"
#include "pipeline/strategies/scoped.h"

namespace floeline::pipeline {
namespace {

/// Values that are equal in the result must be equal once stored, and no others.
bool is_stored_faithfully(const TargetPlan& plan, const sql::ScopeColumn& column) {
  const arrow::Field& result = *plan.result_schema->field(column.result_column);
  const iceberg::Field* stored = plan.target.schema().find_ignoring_case(result.name());
  if (stored == nullptr) {
    return false;
  }
  const auto is_exact_number = [](const arrow::DataType& type) {
    return arrow::is_integer(type.id()) || arrow::is_decimal(type.id());
  };
  const auto stored_type = data::to_arrow(stored->type);
  return stored_type->id() == result.type()->id() || (is_exact_number(*stored_type) && is_exact_number(*result.type()));
}

}  // namespace

OrObstacle<sql::Scope> prove_scope(RunContext& run_context, const TargetPlan& plan,
                                   const sources::VersionedInput& input) {
  if (const std::optional<sources::Obstacle> obstacle = input.why_not_by_changes()) {
    return std::unexpected(*obstacle);
  }
  return plan.config().processor ? declared_scope(plan, input)
                                 : sql::derive_scope(run_context.session(), plan.query(), input.relation());
}

OrObstacle<sql::Scope> find_stored_scope(RunContext& run_context, const TargetPlan& plan,
                                         const sources::VersionedInput& input) {
  OrObstacle<sql::Scope> proved = prove_scope(run_context, plan, input);
  if (!proved) {
    return proved;
  }
  sql::Scope& found = *proved;
  const std::string& name = input.name();
  if (found.columns.empty()) {
    return std::unexpected(
        sources::Obstacle{fmt::format("no result column is a scope of {}: {}", name, found.obstacle), found.remedy});
  }
  std::erase_if(found.columns, [&](const sql::ScopeColumn& column) { return !is_stored_faithfully(plan, column); });
  if (found.columns.empty()) {
    return std::unexpected(sources::Obstacle{
        fmt::format("the table does not store the columns that come from {} in the query's types", name),
        "Cast the query's key columns to the table's types."});
  }
  const auto is_identifying = [&](const sql::ScopeColumn& column) {
    return std::ranges::contains(plan.target.identifier(), target_column_of(plan, column));
  };
  if (plan.latest_wins && std::ranges::none_of(found.columns, is_identifying)) {
    return std::unexpected(sources::Obstacle{
        fmt::format("a later row may replace an earlier one, and no identifier column is a scope of {}", name),
        "Make the identifier of columns that the query passes on."});
  }
  if (needs_scope_within_identifier(plan) && std::ranges::none_of(found.columns, is_identifying)) {
    return std::unexpected(sources::Obstacle{
        fmt::format("with sequence_by or a quarantining audit, an identifier column must be a scope of {}, and none is",
                    name),
        fmt::format("Add {} to the identifier, or do without sequence_by and quarantine.",
                    plan.result_schema->field(found.columns.front().result_column)->name())});
  }
  return found;
}

}  // namespace floeline::pipeline
