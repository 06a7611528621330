#include "pipeline/plan/layout_plan.h"

#include "base/error.h"
#include "base/text.h"
#include "maintenance/metadata_commit.h"
#include "pipeline/table/layout.h"

namespace floeline::pipeline {
namespace {

std::expected<LayoutChange, Error> change_to(const RunContext& run_context, const TargetPlan& plan,
                                             const iceberg::TableMetadata& metadata) try {
  const config::TableRef& name = plan.config().table;
  return layout_change_for(run_context.environment.context, metadata,
                           run_context.environment.catalogs.of(name).abilities(name.name), run_context.run.pipeline,
                           plan.config());
} catch (const Error& error) {
  return std::unexpected(error.at(plan.config().place));
}

}  // namespace

std::vector<std::string> planned_layout(const RunContext& run_context, const TargetPlan& plan) {
  const TargetTable& target = plan.target;
  if (!target.exists() || plan.is_load) {
    return {};
  }
  iceberg::TableMetadata metadata = *target.table().metadata;
  if (!target.schema_changes().empty()) {
    metadata.schemas.push_back(target.schema());
    metadata.current_schema_id = target.schema().id;
  }
  const auto change = change_to(run_context, plan, metadata);
  // Without its rows there is no telling which columns they will add.
  if (change || !plan.result_schema || plan.config().processor) {
    return change ? change->phrases : std::vector<std::string>{};
  }
  // A release that kept no record let the file go on naming a column that had been renamed.
  const bool was_renamed = std::ranges::any_of(metadata.schemas, [&](const iceberg::Schema& earlier) {
    iceberg::TableMetadata then = metadata;
    then.current_schema_id = earlier.id;
    return change_to(run_context, plan, then).has_value();
  });
  if (!was_renamed) {
    throw Error(change.error());
  }
  run_context.events().warn("{} keeps its own layout: {}", target.name(), change.error().message());
  return {};
}

bool apply_layout(const RunContext& run_context, const TargetPlan& plan, iceberg::Table& table) {
  const config::TableRef& name = plan.config().table;
  maintenance::Subject subject{&run_context.environment.catalogs.of(name), name.name, table};
  std::vector<std::string> phrases;
  maintenance::commit_metadata(run_context.environment.context, subject, [&](const iceberg::TableMetadata& metadata) {
    const auto change = change_to(run_context, plan, metadata);
    if (change && !change->phrases.empty()) {
      phrases = change->phrases;
    }
    return change ? change->commit : catalog::TableCommit{};
  });
  for (const std::string& phrase : phrases) {
    run_context.events().info("{}: {}", name.to_string(), printable(phrase, 200));
  }
  return std::exchange(table, std::move(subject.table)).metadata != table.metadata;
}

}  // namespace floeline::pipeline
