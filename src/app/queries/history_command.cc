#include "app/queries/history_command.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "app/table_address.h"
#include "base/text.h"
#include "catalog/adapted_catalog.h"
#include "commit/snapshot_summary.h"
#include "commit/state.h"
#include "data/columns/arrow_types.h"
#include "exec/batch_ops.h"
#include "pipeline/table/write_rules.h"

namespace floeline::app {
namespace {

using iceberg::Snapshot;
using iceberg::Value;

/// The pipeline whose run made the snapshot, and its state. Nothing for maintenance and for other engines.
std::optional<std::pair<std::string, commit::PipelineState>> publisher_of(const iceberg::TableMetadata& metadata,
                                                                          const Snapshot& snapshot) {
  if (!snapshot.summary.contains(commit::kStateKey) || snapshot.operation() == "replace") {
    return std::nullopt;
  }
  const Snapshot* parent = metadata.snapshot(snapshot.parent_id);
  std::map<std::string, commit::PipelineState> pipelines = commit::read_state(metadata, &snapshot).pipelines;
  std::erase_if(pipelines, [&](const auto& entry) {
    return parent != nullptr ? commit::run_id_at(metadata, parent, entry.first) == entry.second.run_id
                             : entry.second.is_stale;
  });
  return pipelines.size() == 1 ? std::optional<std::pair<std::string, commit::PipelineState>>(*pipelines.begin())
                               : std::nullopt;
}

Value unless_empty_text(std::string text) { return text.empty() ? Value() : Value(std::move(text)); }

std::vector<Value> history_row(const iceberg::TableMetadata& metadata, const Snapshot& snapshot, bool is_on_main) {
  const auto count = [&](const char* key) { return commit::count_in_summary(&snapshot, key).value_or(0); };
  const bool changes_rows = snapshot.operation() != "replace";
  const std::int64_t deleted =
      count("deleted-records") + count("added-position-deletes") - count("removed-position-deletes");
  const bool knows_total = snapshot.summary.contains("total-records") && count("total-equality-deletes") == 0;
  const auto publisher = publisher_of(metadata, snapshot);
  std::vector<std::string> notes;
  if (snapshot.summary.contains(commit::kErasureKey)) {
    notes.emplace_back("erasure");
  }
  if (publisher && !publisher->second.rolled_back_to.empty()) {
    notes.push_back("rollback to run " + publisher->second.rolled_back_to);
  }
  for (const auto& [name, ref] : metadata.refs) {
    if (ref.snapshot_id == snapshot.id && !name.starts_with(catalog::kPinPrefix)) {
      notes.push_back(fmt::format("{} {}", ref.is_tag ? "tag" : "branch", name));
    }
  }
  // A snapshot that was staged became main later than it was made, and --as-of goes by that.
  const auto logged = std::ranges::find(metadata.snapshot_log, snapshot.id, &iceberg::SnapshotLogEntry::snapshot_id);
  return {(logged == metadata.snapshot_log.end() ? snapshot.timestamp_ms : logged->timestamp_ms) * 1000,
          std::to_string(snapshot.id),
          unless_empty_text(std::string(snapshot.operation())),
          unless_empty_text(!publisher                                    ? ""
                            : publisher->first == pipeline::kLoadPipeline ? "load"
                                                                          : publisher->first),
          unless_empty_text(publisher ? publisher->second.run_id : ""),
          changes_rows ? count("added-records") : 0,
          changes_rows ? std::max<std::int64_t>(deleted, 0) + count("added-equality-deletes") : 0,
          knows_total ? Value(count("total-records") - count("total-position-deletes")) : Value(),
          is_on_main,
          unless_empty_text(join(notes))};
}

}  // namespace

exec::RowStream history(const pipeline::Environment& environment, const HistoryOptions& options) {
  using enum iceberg::TypeId;
  std::vector<iceberg::Field> fields;
  for (const auto& [name, type] : {std::pair{"time", TimestampTz},
                                   {"snapshot_id", String},
                                   {"operation", String},
                                   {"pipeline", String},
                                   {"run_id", String},
                                   {"added_rows", Long},
                                   {"deleted_rows", Long},
                                   {"total_rows", Long},
                                   {"on_main", Boolean},
                                   {"note", String}}) {
    fields.push_back({.name = name, .type = {.id = type}});
  }
  const iceberg::Table table = open_table(environment, options.table, {});
  const iceberg::TableMetadata& metadata = *table.metadata;
  std::vector<const Snapshot*> snapshots;
  std::ranges::for_each(metadata.snapshots, [&](const Snapshot& snapshot) { snapshots.push_back(&snapshot); });
  std::ranges::sort(snapshots, {},
                    [](const Snapshot* one) { return std::pair(one->sequence_number, one->timestamp_ms); });
  const std::set line(std::from_range, metadata.ancestry(metadata.head()));
  std::vector<std::vector<Value>> columns(fields.size());
  for (const Snapshot* snapshot : snapshots) {
    for (std::size_t i = 0; Value& value : history_row(metadata, *snapshot, line.contains(snapshot))) {
      columns[i++].push_back(std::move(value));
    }
  }
  std::vector<exec::Array> arrays;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    arrays.push_back(data::array_of(fields[i].type, columns[i]));
  }
  const exec::SchemaPtr schema = data::to_arrow(fields);
  return {.schema = schema,
          .batches = exec::stream_of(snapshots.empty()
                                         ? nullptr
                                         : arrow::RecordBatch::Make(schema, std::ssize(snapshots), std::move(arrays)))};
}

}  // namespace floeline::app
