#include "pipeline/publish/side_table.h"

#include <arrow/record_batch.h>

#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "pipeline/publish/publication.h"

namespace floeline::pipeline {
namespace {

exec::RowSourcePtr quarantine_rows(const RunIdentity& run, engine::BadRows& bad_rows) {
  const iceberg::Type instant{.id = iceberg::TypeId::TimestampTz};
  const exec::Batch of_run = arrow::RecordBatch::Make(
      arrow::schema(
          {{"pipeline", arrow::utf8()}, {"run_id", arrow::utf8()}, {"quarantined_at", data::to_arrow(instant)}}),
      1,
      {exec::repeated_string(run.pipeline, 1), exec::repeated_string(run.id, 1),
       data::repeat(instant, run.time_ms * 1000, 1)});
  // The pipeline comes first.
  return exec::select_columns(exec::with_constants(bad_rows.rows(), of_run), {4, 0, 1, 2, 3, 5, 6});
}

}  // namespace

config::Target side_target(const config::Target& target, std::string_view suffix) {
  config::Target config{.table = target.table, .staging_branch = false};
  config.table.name.table += suffix;
  return config;
}

std::vector<config::Target> ordering_targets(const config::Target& target) {
  std::vector<config::Target> targets;
  if (target.sequence_by) {
    targets.push_back(side_target(target, kTombstonesSuffix));
  }
  if (target.sequence_by && target.patches) {
    targets.push_back(side_target(target, kSequencesSuffix));
  }
  return targets;
}

std::vector<config::Target> side_targets(const config::Target& target) {
  std::vector<config::Target> targets = ordering_targets(target);
  targets.insert(targets.begin(), side_target(target, kQuarantineSuffix));
  return targets;
}

config::Target with_stored_rules(const Environment& environment, config::Target target) {
  const WriteRules rules = TargetTable(environment, target).stored_rules();
  target.sequence_by = target.sequence_by ? target.sequence_by : rules.sequence_by;
  target.patches |= rules.patches();
  return target;
}

std::unique_ptr<SideTable> quarantine_table_for(const Environment& environment, const RunIdentity& run,
                                                const config::Target& target, engine::BadRows& quarantine,
                                                const exec::RowSourcePtr& retried) {
  auto side = std::make_unique<SideTable>(environment, side_target(target, kQuarantineSuffix));
  if (quarantine.count() == 0 && !side->table.holds_rows()) {
    return nullptr;
  }
  const exec::RowSourcePtr rows = quarantine_rows(run, quarantine);
  side->table.shape_for(*rows->schema(), {}, false);
  data::MergeRules rules;
  // These say which record it is, and the others when it was set aside.
  for (const char* column : {"pipeline", "source", "line", "reason", "raw"}) {
    rules.compared.push_back(config::column_index(side->table.schema(), column, "quarantine", side->table.name()));
  }
  data::Ownership ownership;
  if (retried) {
    engine::Engine& engine = *environment.engine;
    auto tried = engine.region(retried, {rules.compared[0], rules.compared[3]}, rules);
    // Where there are regions, only the stored rows within them are compared.
    auto set_aside = engine.region(exec::select_columns(side->table.fit(rows), rules.compared), rules.compared, rules);
    if (tried && set_aside) {
      ownership.regions = {std::move(*tried), std::move(*set_aside)};
    }
  }
  side->merge(environment, run, rows, rules, std::move(ownership));
  return side;
}

SideTable::SideTable(const Environment& environment, config::Target config) : table(environment, std::move(config)) {}

SideTable::~SideTable() = default;

void SideTable::merge(const Environment& environment, const RunIdentity& run, const exec::RowSourcePtr& rows,
                      data::MergeRules rules, data::Ownership ownership) {
  Intent intent{.changes = new_changes(environment, table, std::move(rules), rows->estimated_rows()),
                .ownership = std::move(ownership)};
  intent.changes->add(table.fit(rows));
  publication = std::make_unique<Publication>(environment, run, table, std::move(intent), nullptr, nullptr, 0);
}

}  // namespace floeline::pipeline
