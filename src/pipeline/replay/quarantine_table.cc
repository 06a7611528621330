#include "pipeline/replay/quarantine_table.h"

#include <algorithm>
#include <set>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "commit/table_properties.h"
#include "config/catalogs/catalogs.h"
#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "data/scan/table_scan.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "maintenance/file_rewrite.h"
#include "maintenance/metadata_commit.h"
#include "pipeline/publish/side_table.h"
#include "sql/query.h"

namespace floeline::pipeline {
namespace {

constexpr std::string_view kReplayMark = "; being replayed as ";

using RecordKey = std::tuple<std::string, std::int64_t, std::string, std::string>;

RecordKey key_of_record(const formats::BadRow& row) { return {row.file, row.line, row.reason, row.bytes}; }

std::string text_in(const exec::Batch& batch, const char* column, std::int64_t row) {
  return static_cast<const arrow::BinaryArray&>(*batch->GetColumnByName(column)).GetString(row);
}

formats::BadRow record_in(const exec::Batch& batch, std::int64_t row) {
  const exec::Array lines = batch->GetColumnByName("line");
  return {.file = text_in(batch, "source", row),
          .line = lines->IsNull(row) ? 0 : exec::int64_values(lines)[row],
          .reason = text_in(batch, "reason", row),
          .bytes = text_in(batch, "raw", row)};
}

}  // namespace

std::string replay_property(const std::string& pipeline) { return "floeline.replayed." + pipeline; }

std::optional<maintenance::Subject> QuarantineTable::find() const {
  const config::TableRef name = side_target(target_, kQuarantineSuffix).table;
  catalog::Catalog& catalog = environment_.catalogs.of(name);
  return catalog.find(name.name).transform([&](iceberg::Table table) {
    for (const char* column : {"pipeline", "source", "line", "reason", "raw", "run_id", "quarantined_at"}) {
      config::column_index(table.metadata->schema(), column, "quarantine", table.name);
    }
    return maintenance::Subject{&catalog, name.name, std::move(table)};
  });
}

std::vector<QuarantinedRecord> QuarantineTable::read(const std::optional<std::string>& where) const {
  std::vector<QuarantinedRecord> records;
  const std::optional<maintenance::Subject> side = find();
  if (!side) {
    return records;
  }
  const iceberg::TableMetadata& metadata = *side->table.metadata;
  sql::Session session(environment_.context);
  session.bind({.name = "quarantine"},
               data::scan_table(environment_.context, side->table, metadata.head(), metadata.schema()));
  try {
    const sql::Query query(
        session, fmt::format("FROM quarantine WHERE pipeline = {} AND ({}\n) ORDER BY quarantined_at, source, line",
                             sql::quote_literal(pipeline_), where.value_or("true")));
    for (exec::BatchStream stream = session.query(query.text()); const exec::Batch batch = stream();) {
      for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
        records.push_back({.row = record_in(batch, row),
                           .run_id = text_in(batch, "run_id", row),
                           .time_micros = exec::int64_values(batch->GetColumnByName("quarantined_at"))[row]});
      }
    }
  } catch (const Error& error) {
    throw error.kind() == ErrorKind::Config
        ? error.at("--where").with_hint(
              "It is over the columns of {}: source, line, reason, raw, run_id and quarantined_at.", side->table.name)
        : error;
  }
  return records;
}

void QuarantineTable::edit(const Edit& edit) const {
  const Context& context = environment_.context;
  maintenance::Subject side = find().value();
  const int reason_column =
      config::column_index(side.table.metadata->schema(), "reason", "quarantine", side.table.name);
  const auto edit_batch = [&](const exec::Batch& batch) {
    std::vector<iceberg::Value> reasons;
    std::vector<std::int32_t> removed;
    for (std::int32_t row = 0; row < batch->num_rows(); ++row) {
      const formats::BadRow record = record_in(batch, row);
      const std::optional<std::string> reason =
          text_in(batch, "pipeline", row) == pipeline_ ? edit(record, text_in(batch, "run_id", row)) : record.reason;
      reasons.emplace_back(reason.value_or(""));
      if (!reason) {
        removed.push_back(row);
      }
    }
    return exec::drop(exec::unwrap(batch->SetColumn(reason_column, batch->schema()->field(reason_column),
                                                    data::array_of({.id = iceberg::TypeId::String}, reasons))),
                      removed);
  };
  const auto propose = [&](const iceberg::Table& table) -> std::optional<commit::Proposal> {
    const iceberg::TableMetadata& metadata = *table.metadata;
    std::vector<iceberg::LiveFile> files = iceberg::plan_scan(context, table, metadata.head(), metadata.schema());
    std::erase_if(files, [&](const iceberg::LiveFile& live) {
      bool is_edited = false;
      exec::for_each_batch(data::TableScan(context, table, metadata.schema(), {live}),
                           [&](const exec::Batch& batch) { is_edited |= !edit_batch(batch)->Equals(*batch); });
      return !is_edited;
    });
    if (files.empty()) {
      return std::nullopt;
    }
    return commit::Proposal{.files = maintenance::rewrite_files(context, table, std::move(files), {.edit = edit_batch}),
                            .state = commit::read_state(metadata, metadata.head())};
  };
  maintenance::commit_snapshot(context, side, {.schema = side.table.metadata->schema(), .propose = propose});
}

void QuarantineTable::mark(std::span<const QuarantinedRecord> records, const std::string& id) const {
  std::set<RecordKey> chosen;
  for (const QuarantinedRecord& record : records) {
    chosen.insert(key_of_record(record.row));
  }
  edit([&](const formats::BadRow& row, const std::string& /*run_id*/) {
    return chosen.contains(key_of_record(row)) ? fmt::format("{}{}{}", row.reason, kReplayMark, id) : row.reason;
  });
}

void QuarantineTable::settle() const {
  std::set<std::string> ids;
  for (const QuarantinedRecord& record : read(std::nullopt)) {
    if (const std::size_t mark = record.row.reason.rfind(kReplayMark); mark != std::string::npos) {
      ids.insert(record.row.reason.substr(mark + kReplayMark.size()));
    }
  }
  if (ids.empty()) {
    return;
  }
  const std::optional<iceberg::Table> target = environment_.catalogs.of(target_.table).find(target_.table.name);
  const std::string published = target ? target->metadata->property(replay_property(pipeline_), "") : "";
  ids.erase(published);
  edit([&](const formats::BadRow& row, const std::string& run_id) -> std::optional<std::string> {
    const std::size_t mark = row.reason.rfind(kReplayMark);
    // A replay that got no further than this table has set aside again those that still fail.
    const bool goes = mark == std::string::npos
                          ? std::ranges::any_of(ids, [&](const std::string& id) { return run_id.starts_with(id); })
                          : row.reason.substr(mark + kReplayMark.size()) == published;
    return goes ? std::nullopt : std::optional(row.reason.substr(0, mark));
  });
}

std::unique_ptr<SideTable> quarantine_before_replays(const Environment& environment, const RunIdentity& run,
                                                     const TargetTable& target, const iceberg::Snapshot* goal) {
  const std::optional<std::string> replayed =
      goal == nullptr
          ? std::nullopt
          : commit::property_replaced_since(*target.table().metadata, goal->id, replay_property(run.pipeline));
  if (!replayed) {
    return nullptr;
  }
  auto side = std::make_unique<SideTable>(environment, side_target(target.config(), kQuarantineSuffix));
  if (!side->table.exists()) {
    return nullptr;
  }
  const iceberg::Table& table = side->table.table();
  const iceberg::Snapshot* then = snapshot_beside(*table.metadata, *target.table().metadata, *goal, run.pipeline);
  if (then == nullptr) {
    throw Error(ErrorKind::Config, "Cannot roll {} back: records were replayed since, and {} no longer shows which",
                target.name(), table.name)
        .with_hint("Correct the source or the query instead, and run the pipeline.");
  }
  const exec::RowSourcePtr all =
      environment.engine->local().scan(table, then, table.metadata->schema(), {}, std::nullopt);
  // Those of the last replay before the goal were in the target then, and only still marked.
  const auto without_replayed = [mark = std::string(kReplayMark) + *replayed](const exec::Batch& batch) {
    std::vector<std::int32_t> marked;
    for (std::int32_t row = 0; row < batch->num_rows(); ++row) {
      if (text_in(batch, "reason", row).ends_with(mark)) {
        marked.push_back(row);
      }
    }
    return exec::drop(batch, marked);
  };
  const exec::RowSourcePtr rows = environment.engine->share(exec::map_rows(all, all->schema(), without_replayed));
  side->table.shape_for(*rows->schema(), {}, false);
  side->merge(environment, run, rows, quarantine_rules(side->table), {});
  return side;
}

}  // namespace floeline::pipeline
