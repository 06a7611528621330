#include "pipeline/audits/idle_audits.h"

#include <algorithm>

#include "audit/rule_sql.h"
#include "base/text.h"
#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "pipeline/audits/target_audits.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/observer.h"

namespace floeline::pipeline {
namespace {

/// Whether time alone can make the audit fail. One that looks at a batch has nothing to look at.
bool can_fail_when_idle(RunContext& run_context, const config::Audit& audit) {
  if (audit.on_fail == config::OnFail::Quarantine || audit.changed_rows_only) {
    return false;
  }
  const sql::Query query(run_context.session(), audit::failures_sql(audit, "target"));
  const auto is_batch = [&](const sql::RelationName& relation) {
    const sources::Source* source =
        relation.qualifier.empty() ? find_source(run_context.pipeline, relation.name) : nullptr;
    return source != nullptr && source->traits.gives_batches;
  };
  return !query.clock_uses().empty() && std::ranges::none_of(query.relations(), is_batch);
}

/// One recent row settles a `freshness` audit, so only the files that can hold one are opened.
bool has_recent_row(RunContext& run_context, const TargetTable& target, const config::FreshnessAudit& rule) {
  const iceberg::Schema& schema = target.table().metadata->schema();
  const iceberg::Field* field = schema.find_ignoring_case(rule.column);
  const std::int64_t oldest_ms = run_context.clock_ms() - std::min(rule.max_age_ms, run_context.clock_ms());
  if (field == nullptr ||
      (field->type.id != iceberg::TypeId::Timestamp && field->type.id != iceberg::TypeId::TimestampTz)) {
    return false;
  }
  const iceberg::Expression is_recent{
      .op = iceberg::Expression::Op::GtEq, .field_id = field->id, .value = oldest_ms * 1000};
  engine::Engine& engine = run_context.engine();
  run_context.session().bind({.name = "target"},
                             engine.scan(target.table(), target.head(), schema, is_recent, std::nullopt));
  return engine
             .tally(run_context.session(), fmt::format("SELECT 1 FROM target WHERE {} >= epoch_ms({}::BIGINT) LIMIT 1",
                                                       sql::quote_identifier(field->name), oldest_ms))
             .rows > 0;
}

}  // namespace

void audit_idle_target(RunContext& run_context, const TargetPlan& plan) {
  if (plan.target.head() == nullptr || plan.config().audits.empty()) {
    return;
  }
  const Environment& environment = run_context.environment;
  environment.engine->work_for({.home = [&] { return plan.target.home(); }});
  config::Target config = plan.config();
  config.audits.clear();
  for (const config::Audit& audit : plan.config().audits) {
    const auto* freshness = std::get_if<config::FreshnessAudit>(&audit.rule);
    if (freshness == nullptr ? can_fail_when_idle(run_context, audit)
                             : !has_recent_row(run_context, plan.target, *freshness)) {
      config.audits.push_back(audit);
    } else if (freshness != nullptr && environment.observer != nullptr) {
      environment.observer->audit_ended({.table = plan.target.name(), .name = audit.name, .outcome = "passed"});
    }
  }
  if (config.audits.empty()) {
    return;
  }
  TargetTable target(environment, config);
  if (target.head() == nullptr) {
    return;
  }
  const iceberg::Schema& schema = target.table().metadata->schema();
  target.take_shape(schema, config::identifier_columns(schema, {}, target.name()));
  TargetAudits(environment, run_context.session(), target, versions_for_audits(run_context), run_context.options.waived)
      .examine(target.table(), *target.head(), "main", exec::rows_of(data::to_arrow(schema.fields), {}), {});
}

}  // namespace floeline::pipeline
