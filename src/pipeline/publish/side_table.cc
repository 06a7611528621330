#include "pipeline/publish/side_table.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "base/error.h"
#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "pipeline/publish/publication.h"
#include "pipeline/table/history_columns.h"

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

exec::RowSourcePtr with_pipeline(const std::string& pipeline, std::span<const std::string> texts) {
  const exec::Batch rows = arrow::RecordBatch::Make(
      arrow::schema({{"pipeline", arrow::utf8()}, {"text", arrow::utf8()}}), std::ssize(texts),
      {exec::repeated_string(pipeline, std::ssize(texts)),
       data::array_of({.id = iceberg::TypeId::String}, std::vector<iceberg::Value>(texts.begin(), texts.end()))});
  return exec::rows_of(rows->schema(), {rows});
}

config::Target side_target(const config::Target& target, std::string_view suffix) {
  config::Target config{.table = target.table, .staging_branch = false};
  config.table.name.table += suffix;
  return config;
}

std::vector<config::Target> ordering_targets(const config::Target& target) {
  std::vector<config::Target> targets;
  if (target.sequence_by) {
    targets.push_back(side_target(target, target.write == "history" ? kEventsSuffix : kTombstonesSuffix));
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
  const TargetTable stored(environment, target);
  if (stored.exists()) {
    inherit_history(*stored.table().metadata, target);
  }
  const WriteRules rules = stored.stored_rules();
  target.sequence_by = target.sequence_by ? target.sequence_by : rules.sequence_by;
  target.patches |= rules.patches();
  return target;
}

const iceberg::Field* column_in(const TargetTable& side, const TargetTable& target, const iceberg::Field& field) {
  for (const std::string& name :
       side.exists() ? names_of_field(*target.table().metadata, field) : std::vector<std::string>{}) {
    if (const iceberg::Field* known = side.table().metadata->schema().find_ignoring_case(name)) {
      return known;
    }
  }
  return nullptr;
}

std::string name_in(const TargetTable& side, const TargetTable& target, const iceberg::Field& field) {
  const iceberg::Field* known = column_in(side, target, field);
  return known == nullptr ? field.name : known->name;
}

Error not_a_side_table(const TargetTable& side, const TargetTable& target, std::string_view lacked_column) {
  return Error(ErrorKind::Config, "{} has no column {}, so it is not the table that Floeline keeps beside {}",
               side.name(), lacked_column, target.name())
      .with_hint("Drop or rename that table.");
}

bool is_as_it_was(const Environment& environment, const TargetTable& side, const TargetTable& target,
                  const iceberg::Table& table) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  const bool others_have_run =
      std::ranges::any_of(commit::read_state(metadata, metadata.head()).pipelines, [&](const auto& entry) {
        const commit::PipelineState* before = target.state().find(entry.first);
        return before == nullptr || before->run_id != entry.second.run_id;
      });
  if (!others_have_run) {
    return true;
  }
  const TargetTable now(environment, side.config());
  return !now.exists() || commit::rows_are_same(*now.table().metadata, commit::id_of(side.head()), now.head());
}

const iceberg::Snapshot* snapshot_beside(const iceberg::TableMetadata& side, const iceberg::TableMetadata& target,
                                         const iceberg::Snapshot& published, const std::string& pipeline) {
  const std::string run_id = commit::run_id_at(target, &published, pipeline);
  for (const iceberg::Snapshot* snapshot : side.ancestry(side.head())) {
    // The same run's may have been made later than the target's.
    if (snapshot->timestamp_ms <= published.timestamp_ms ||
        (commit::run_id_at(side, snapshot, pipeline) == run_id &&
         commit::run_id_at(side, side.snapshot(snapshot->parent_id), pipeline) != run_id)) {
      return snapshot;
    }
  }
  return nullptr;
}

data::MergeRules quarantine_rules(const TargetTable& side) {
  data::MergeRules rules;
  // These say which record it is, and the others when it was set aside.
  for (const char* column : {"pipeline", "source", "line", "reason", "raw"}) {
    rules.compared.push_back(config::column_index(side.schema(), column, "quarantine", side.name()));
  }
  return rules;
}

std::unique_ptr<SideTable> quarantine_table_for(const Environment& environment, const RunIdentity& run,
                                                const TargetTable& target, engine::BadRows& quarantine,
                                                const exec::RowSourcePtr& retried,
                                                std::span<const std::string> origins_read_again) {
  auto side = std::make_unique<SideTable>(environment, side_target(target.config(), kQuarantineSuffix));
  if (quarantine.count() == 0 && !side->table.holds_rows()) {
    return nullptr;
  }
  engine::Engine& engine = *environment.engine;
  exec::RowSourcePtr rows = quarantine_rows(run, quarantine);
  if (target.erased()) {
    rows =
        target.erased()->leave_out(rows, sources::ErasedGroup::Place::Quarantine, data::from_arrow(*rows->schema(), 2));
  }
  side->table.shape_for(*rows->schema(), {}, false);
  const data::MergeRules rules = quarantine_rules(side->table);
  data::Ownership ownership;
  const auto own = [&](const exec::RowSourcePtr& keys, std::vector<int> columns) {
    std::optional<data::Region> region = engine.region(keys, std::move(columns), rules);
    if (region) {
      ownership.regions.push_back(std::move(*region));
    }
    return region.has_value();
  };
  if (retried) {
    own(retried, {rules.compared[0], rules.compared[3]});
  }
  if (!origins_read_again.empty()) {
    own(engine.share(with_pipeline(run.pipeline, origins_read_again)), {rules.compared[0], rules.compared[1]});
  }
  // Where there are regions, only the stored rows within them are compared.
  if (!ownership.is_empty() && !own(exec::select_columns(side->table.fit(rows), rules.compared), rules.compared)) {
    ownership = {};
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
