#include "pipeline/audits/waiting_table.h"

#include <algorithm>
#include <ranges>
#include <set>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "commit/snapshot_summary.h"
#include "data/columns/arrow_types.h"
#include "exec/batch_ops.h"
#include "iceberg/metadata/schema_json.h"
#include "maintenance/automatic.h"
#include "maintenance/expiry/retention.h"
#include "pipeline/publish/publication.h"
#include "pipeline/publish/side_table.h"

namespace floeline::pipeline {
namespace {

constexpr int kWaitingVersion = 1;
/// Until then, the run that stored a list may still be publishing.
constexpr std::int64_t kUnnamedListLastsMs = 6 * maintenance::kHourMs;
/// Lists of earlier runs serve only a rollback, which can also go by the quarantine table.
constexpr std::int64_t kMostRowsInOlderLists = 100'000;

/// Line 0 of a list is JSON about the whole, and each further one a row.
enum WaitingColumn : std::uint8_t { kListColumn, kLineColumn, kTextColumn };

exec::SchemaPtr waiting_columns() {
  return arrow::schema({{"list", arrow::utf8()}, {"line", arrow::int64()}, {"text", arrow::utf8()}});
}

exec::Array text_column(std::span<const std::string> texts) {
  return data::array_of({.id = iceberg::TypeId::String}, std::vector<iceberg::Value>(texts.begin(), texts.end()));
}

std::string text_at(const exec::Batch& batch, int column, std::int64_t row) {
  return static_cast<const arrow::StringArray&>(*batch->column(column)).GetString(row);
}

exec::RowSourcePtr lines_of(const std::string& id, const WaitingList& list) {
  constexpr std::size_t kLinesInBatch = 1024;
  std::vector lines = {dump_json({{"version", kWaitingVersion},
                                  {"schema", iceberg::json_of(list.schema)},
                                  {"reasons", list.reasons},
                                  {"rows", list.rows.size()}})};
  lines.append_range(list.rows);
  std::vector<exec::Batch> batches;
  for (std::size_t first = 0; first < lines.size(); first += kLinesInBatch) {
    const std::span some = std::span(lines).subspan(first, std::min(kLinesInBatch, lines.size() - first));
    batches.push_back(arrow::RecordBatch::Make(
        waiting_columns(), std::ssize(some),
        {exec::repeated_string(id, std::ssize(some)),
         exec::counting_array(static_cast<std::int64_t>(first), std::ssize(some)), text_column(some)}));
  }
  return exec::rows_of(waiting_columns(), std::move(batches));
}

/// Visits at least the rows that have `value` in `column`, in the table's first `column_count` columns.
void visit_lines(const Environment& environment, const TargetTable& side, int column_count, WaitingColumn column,
                 iceberg::Value value, const std::function<void(const exec::Batch&, std::int64_t row)>& visit) {
  if (!side.holds_rows()) {
    return;
  }
  iceberg::Schema schema = side.table().metadata->schema();
  if (!data::to_arrow(schema.fields)->Equals(*waiting_columns())) {
    throw Error(ErrorKind::Config, "Floeline keeps its own rows in {}, but that is another table", side.name())
        .with_hint("Rename that table.");
  }
  schema.fields.resize(column_count);
  const iceberg::Expression filter{
      .op = iceberg::Expression::Op::Eq, .field_id = schema.fields[column].id, .value = std::move(value)};
  exec::for_each_batch(*environment.engine->local().scan(side.table(), side.head(), schema, filter, std::nullopt),
                       [&](const exec::Batch& batch) {
                         for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
                           visit(batch, row);
                         }
                       });
}

std::set<std::string> stored_lists(const Environment& environment, const TargetTable& side) {
  std::set<std::string> ids;
  visit_lines(environment, side, 2, kLineColumn, std::int64_t{0}, [&](const exec::Batch& batch, std::int64_t row) {
    if (exec::int64_values(batch->column(kLineColumn))[row] == 0) {
      ids.insert(text_at(batch, kListColumn, row));
    }
  });
  return ids;
}

/// For each list that a state of the target names, whether it is of a recent or staged run.
std::map<std::string, bool> named_lists(const TargetTable& target) {
  constexpr std::size_t kRecentLists = 3;
  std::map<std::string, bool> named;
  const auto add = [&](const commit::TableState& state, bool is_recent) {
    for (const auto& [name, pipeline] : state.pipelines) {
      if (pipeline.waiting && !pipeline.waiting->list.empty()) {
        named[pipeline.waiting->list] |= is_recent;
      }
    }
  };
  add(target.state(), true);
  if (!target.exists()) {
    return named;
  }
  const iceberg::TableMetadata& metadata = *target.table().metadata;
  for (const iceberg::Snapshot* snapshot : metadata.ancestry(target.head())) {
    add(commit::read_state(metadata, snapshot), named.size() < kRecentLists);
  }
  for (const auto& [name, ref] : metadata.refs) {
    add(commit::read_state(metadata, metadata.snapshot(ref.snapshot_id)), true);
  }
  return named;
}

std::vector<std::string> needless_lists(const Environment& environment, const TargetTable& side,
                                        const TargetTable& target) {
  const std::int64_t old_before_ms = environment.context.clock.now_ms() - kUnnamedListLastsMs;
  const bool is_full = commit::count_in_summary(side.head(), "total-records") > kMostRowsInOlderLists;
  std::vector ids(std::from_range, stored_lists(environment, side));
  // Another pipeline may have published since the run began.
  const std::map<std::string, bool> named = named_lists(TargetTable(environment, {.table = target.config().table}));
  std::erase_if(ids, [&](const std::string& id) {
    const auto found = named.find(id);
    return found == named.end() ? parse_integer(id.substr(0, id.find('-'))) >= old_before_ms
                                : found->second || !is_full;
  });
  return ids;
}

}  // namespace

std::string new_waiting_list_id(const Context& context) {
  return fmt::format("{}-{}", context.clock.now_ms(), commit::new_run_id(context.random));
}

bool is_waiting_list_lost(const Environment& environment, const TargetTable& target, const std::string& id) {
  return !id.empty() &&
         !stored_lists(environment, TargetTable(environment, side_target(target.config(), kWaitingSuffix)))
              .contains(id);
}

WaitingList read_waiting_list(const Environment& environment, const TargetTable& target, const std::string& id) {
  const TargetTable side(environment, side_target(target.config(), kWaitingSuffix));
  std::map<std::int64_t, std::string> lines;
  visit_lines(environment, side, 3, kListColumn, id, [&](const exec::Batch& batch, std::int64_t row) {
    if (text_at(batch, kListColumn, row) == id) {
      lines[exec::int64_values(batch->column(kLineColumn))[row]] = text_at(batch, kTextColumn, row);
    }
  });
  const Json whole = lines.contains(0) ? Json::parse(lines.extract(0).mapped(), nullptr, false) : Json();
  if (!whole.is_object() || whole.value("version", 0) != kWaitingVersion || whole.value("rows", 0UZ) != lines.size()) {
    throw Error(ErrorKind::Corrupt,
                "Cannot tell which rows wait for {}: {} has lost a part of the list {}, or is a later release's",
                target.name(), side.name(), id)
        .with_hint("Restore that table, or drop it to have the rows taken from the quarantine table.");
  }
  // An erased row leaves an empty line.
  std::erase_if(lines, [](const auto& line) { return line.second.empty(); });
  return {.schema = iceberg::schema_from_json(whole.at("schema")),
          .reasons = whole.at("reasons"),
          .rows = std::vector(std::from_range, std::views::values(lines))};
}

void store_waiting_list(const Environment& environment, const RunIdentity& run, const TargetTable& target,
                        const std::string& id, const WaitingList& list) {
  const Context& context = environment.context;
  const Environment local{.context = context, .catalogs = environment.catalogs};
  for (int attempt = 0;; ++attempt) {
    SideTable side(local, side_target(target.config(), kWaitingSuffix));
    data::MergeRules rules;
    data::Ownership ownership;
    if (const std::vector<std::string> old = needless_lists(local, side.table, target); !old.empty()) {
      rules.compared = {kListColumn, kLineColumn};
      const exec::Batch ids =
          arrow::RecordBatch::Make(arrow::schema({{"list", arrow::utf8()}}), std::ssize(old), {text_column(old)});
      if (auto region = local.engine->region(source_of(ids), {kListColumn}, rules)) {
        ownership.regions.push_back(std::move(*region));
      }
    }
    side.table.shape_for(*waiting_columns(), {}, false);
    side.merge(local, run, lines_of(id, list), std::move(rules), std::move(ownership));
    std::vector<commit::Participant> participants;
    side.publication->add_participants(participants);
    if (commit::publish(context, {.pipeline = run.pipeline, .id = run.id}, participants)) {
      const commit::Participant& stored = participants.front();
      maintenance::maintain_own_table(context, {stored.catalog, stored.name, stored.table}, maintenance::kDayMs);
      return;
    }
    commit::back_off(context, attempt, side.table.name() + " keeps changing");
  }
}

}  // namespace floeline::pipeline
