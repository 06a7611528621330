// Random loads against a plain model, with every size shrunk so that small tables spill, split and roll files.

#include <fstream>
#include <map>

#include <arrow/record_batch.h>

#include "catalog/sql/sqlite_catalog.h"
#include "data/changes/net_changes.h"
#include "data/scan/table_scan.h"
#include "exec/batch_ops.h"
#include "pipeline/load.h"
#include "support/inline_scheduler.h"
#include "support/world.h"

namespace floeline::pipeline {
namespace {

struct Row {
  std::int64_t part = 0;
  std::int64_t sequence = 0;
  bool operator==(const Row&) const = default;
};

using Model = std::map<std::int64_t, Row>;

/// Each row's values, all of which are integers here.
std::vector<std::vector<std::int64_t>> numbers_in(const exec::RowSource& rows, int columns) {
  std::vector<std::vector<std::int64_t>> numbers;
  exec::for_each_batch(rows, [&](const exec::Batch& batch) {
    for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
      numbers.emplace_back();
      for (int column = 0; column < columns; ++column) {
        numbers.back().push_back(exec::int64_values(batch->column(column))[row]);
      }
    }
  });
  return numbers;
}

data::ChangeCounts difference(const Model& before, const Model& after) {
  data::ChangeCounts counts;
  for (const auto& [id, row] : after) {
    counts.inserted += before.contains(id) ? 0 : 1;
    counts.updated += before.contains(id) && before.at(id) != row ? 1 : 0;
  }
  counts.deleted = std::ssize(before) + counts.inserted - std::ssize(after);
  return counts;
}

/// Makes a random file, and applies it to the model.
std::string next_file(Random& random, std::string_view mode, Model& model,
                      std::map<std::int64_t, std::int64_t>& tombstones) {
  std::string csv = mode == "upsert" ? "id,part,seq,_change_type\n" : "id,part,seq\n";
  std::map<std::int64_t, std::pair<Row, bool>> winners;
  const auto number_below = [&](int bound) { return static_cast<std::int64_t>(random.below(bound)); };
  for (std::int64_t count = 1 + number_below(150); count > 0; --count) {
    const std::int64_t id = number_below(120) - 20;
    const Row row{.part = number_below(3), .sequence = number_below(4) - 1};
    const bool is_delete = mode == "upsert" && random.below(4) == 0;
    csv += fmt::format("{},{},{}{}\n", id, row.part, row.sequence,
                       mode == "sync" ? ""
                       : is_delete    ? ",DELETE"
                                      : ",INSERT");
    if (is_delete) {
      tombstones[id] = std::max(row.sequence, tombstones.contains(id) ? tombstones[id] : INT64_MIN);
    }
    if (!winners.contains(id) || winners[id].first.sequence <= row.sequence) {
      winners[id] = {row, is_delete};
    }
  }
  if (mode == "sync") {
    model.clear();
  }
  for (const auto& [id, winner] : winners) {
    const bool is_outdated =
        mode == "upsert" && !winner.second && tombstones.contains(id) && winner.first.sequence < tombstones[id];
    if (!is_outdated && (!model.contains(id) || model[id].sequence <= winner.first.sequence)) {
      winner.second ? void(model.erase(id)) : void(model[id] = winner.first);
    }
  }
  return csv;
}

class MergeModel : public testing::TestWithParam<int> {};

INSTANTIATE_TEST_SUITE_P(Seeds, MergeModel, testing::Range(0, 32));

TEST_P(MergeModel, RowsNetChangesAndRowIdsFollowTheModel) {
  const int seed = GetParam();
  test::World world(seed, 1 + (seed % 3), (seed & 4) != 0 ? 4096 : 1 << 30);
  SeededRandom random(seed + 1000);
  world.context.tuning = {
      .batch_rows = 1 + static_cast<std::int64_t>(random.below(40)), .split_bytes = 700, .row_group_rows = 7};
  config::Catalogs catalogs("default", [&](const std::string& name) {
    return catalog::open_sqlite_catalog(world.context, {.name = name, .path = ":memory:", .warehouse = "memory://w"},
                                        world.storage);
  });
  config::Target target{.table = config::TableRef::parse("a.t"),
                        .identifier = {"id"},
                        .sequence_by = "seq",
                        .partition_by = {"part"},
                        .sort_by = (seed & 8) != 0 ? std::vector<std::string>{"seq desc"} : std::vector<std::string>{},
                        .properties = {{"write.merge.mode", (seed & 2) != 0 ? "copy-on-write" : "merge-on-read"},
                                       {"write.target-file-size-bytes", "1500"},
                                       {"commit.manifest.min-count-to-merge", "3"}},
                        .format_version = 2 + (seed & 1)};
  test::InlineScheduler cluster(world.context, {.other_storage = world.storage});
  const Environment environment{.context = world.context,
                                .catalogs = catalogs,
                                .scheduler = (seed & 16) != 0 ? &cluster : nullptr,
                                .spark = {.rows_per_task = 10 + seed}};
  const test::TempFolder folder;
  Model model;
  std::map<std::int64_t, std::int64_t> tombstones;
  std::vector<std::pair<iceberg::SnapshotId, Model>> history;
  std::map<std::int64_t, std::int64_t> row_ids;

  for (int step = 0; step < 8; ++step) {
    SCOPED_TRACE(fmt::format("step {}", step));
    target.write = random.below(4) == 0 ? "sync" : "upsert";
    std::ofstream(folder / "rows.csv") << next_file(random, *target.write, model, tombstones);
    const RunResult result = load(environment, {.target = target, .files = {folder / "rows.csv"}});
    ASSERT_FALSE(result.error) << result.error->message();

    const iceberg::Table table = catalogs.get("").load(target.table.name);
    const iceberg::TableMetadata& metadata = *table.metadata;
    iceberg::Schema with_ids = metadata.schema();
    with_ids.fields.push_back(
        iceberg::metadata_column(metadata.format_version == 3 ? iceberg::kRowIdId : iceberg::kPositionId));
    Model stored;
    std::map<std::int64_t, std::int64_t> stored_ids;
    for (const auto& row : numbers_in(*data::scan_table(world.context, table, metadata.head(), with_ids), 4)) {
      ASSERT_TRUE(stored.try_emplace(row[0], Row{row[1], row[2]}).second) << "id " << row[0] << " is stored twice";
      stored_ids[row[0]] = row[3];
      if (metadata.format_version == 3 && row_ids.contains(row[0])) {
        EXPECT_EQ(row[3], row_ids[row[0]]) << "id " << row[0];
      }
    }
    ASSERT_EQ(stored, model);
    row_ids = stored_ids;

    history.emplace_back(metadata.head()->id, model);
    const auto& [from, then] = history[random.below(history.size())];
    const data::RowDiff diff = data::net_changes(world.context, table, metadata.snapshot(from), metadata.head(),
                                                 metadata.schema(), std::array{0});
    EXPECT_EQ(diff.counts, difference(then, model));
    Model replayed = then;
    for (const auto& row : numbers_in(*diff.removed, 3)) {
      EXPECT_EQ(replayed.at(row[0]), (Row{row[1], row[2]}));
      replayed.erase(row[0]);
    }
    for (const auto& row : numbers_in(*diff.added, 3)) {
      replayed[row[0]] = {row[1], row[2]};
    }
    EXPECT_EQ(replayed, model);
  }
}

}  // namespace
}  // namespace floeline::pipeline
