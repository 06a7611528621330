// What a table's writers do unasked, and what that must never take.

#include "commit/snapshot_summary.h"
#include "iceberg/metadata/metadata_json.h"
#include "maintenance/automatic.h"
#include "maintenance/upkeep_support.h"

namespace floeline::maintenance::upkeep {
namespace {

constexpr std::int64_t kSmallBudget = 30'000;

iceberg::Properties thinned(iceberg::Properties more = {}) {
  more.insert({{kAutoModeProperty, "all"}, {"floeline.history.max-bytes", std::to_string(kSmallBudget)}});
  return more;
}

MaintenanceResult do_what_is_due(Lake& lake) {
  Subject subject{.catalog = lake.catalog.get(), .name = lake.name, .table = lake.table()};
  // The data files hold no rows to compact.
  MaintenanceResult result =
      maintain_if_due(lake.world.context, subject, {.steps = {Step::Manifests, Step::Expire, Step::Orphans}});
  EXPECT_FALSE(result.error) << result.error->message();
  return result;
}

void commit_often(Lake& lake, int commits, std::int64_t every_ms) {
  for (int i = 0; i < commits; ++i) {
    lake.overwrite();
    do_what_is_due(lake);
    lake.wait(every_ms);
  }
}

bool survives(Lake& lake, SnapshotId id) { return lake.table().metadata->snapshots.contains(id); }

TEST(Thinning, KeepsTheRecentSnapshotsAndSomeOlderOnesThatAddedNoFile) {
  Lake lake(thinned());
  commit_often(lake, 300, kHourMs / 25);
  const auto metadata = lake.table().metadata;
  const std::vector<const Snapshot*> line = metadata->ancestry(metadata->head());
  EXPECT_GE(line.size(), 20);
  EXPECT_LT(metadata->snapshots.size(), 70);
  std::int64_t oldest_ms = INT64_MAX;
  for (const iceberg::Snapshot& snapshot : metadata->snapshots) {
    oldest_ms = std::min(oldest_ms, snapshot.timestamp_ms);
    EXPECT_TRUE(std::ranges::contains(line, &snapshot) || !snapshot.summary.contains("added-data-files"));
  }
  EXPECT_GT(lake.world.clock.now_ms() - oldest_ms, 10 * kHourMs);
  EXPECT_EQ(lake.stored(), lake.reached());
}

TEST(Thinning, TakesNothingThatARefOrAStagedWriteNeeds) {
  Lake lake(thinned());
  const auto tag_next = [&](const std::string& name, std::optional<std::int64_t> max_age_ms) {
    lake.overwrite();
    lake.update({iceberg::SetRef{name, {.snapshot_id = lake.head(), .is_tag = true, .max_ref_age_ms = max_age_ms}}});
    return lake.head();
  };
  const SnapshotId tagged = tag_next("month-end", std::nullopt);
  const SnapshotId pinned = tag_next("floeline-pin-p-0-1", kHourMs);
  const SnapshotId lapsed = tag_next("brief", kHourMs);
  lake.overwrite("audit", {{"wap.id", "7"}});
  const SnapshotId staged = lake.table().metadata->head("audit")->id;
  lake.update({iceberg::RemoveRef{"audit"}});
  commit_often(lake, 100, kHourMs / 10);
  EXPECT_TRUE(survives(lake, tagged));
  EXPECT_TRUE(survives(lake, pinned)) << "its reader may only be paused";
  EXPECT_TRUE(survives(lake, staged));
  EXPECT_FALSE(survives(lake, lapsed));
  EXPECT_EQ(lake.stored(), lake.reached());
}

TEST(Thinning, HonoursTheLeastNumberOfSnapshots) {
  Lake lake(thinned({{"history.expire.min-snapshots-to-keep", "90"}}));
  commit_often(lake, 150, kHourMs / 10);
  EXPECT_GE(lake.table().metadata->ancestry(lake.table().metadata->head()).size(), 90);
}

TEST(AutomaticExpiry, CountsASnapshotsAgeFromWhenItWasReplaced) {
  Lake lake(thinned({{"history.expire.max-snapshot-age-ms", std::to_string(10 * kDayMs)}}));
  lake.overwrite();
  const SnapshotId long_current = lake.head();
  lake.wait(30 * kDayMs);
  commit_often(lake, 1, 9 * kDayMs);
  do_what_is_due(lake);
  EXPECT_TRUE(survives(lake, long_current));
  lake.wait(2 * kDayMs);
  do_what_is_due(lake);
  EXPECT_FALSE(survives(lake, long_current));
}

TEST(AutomaticMaintenance, LosesNoHistoryOfATableThatDoesNotAskForThat) {
  Lake lake(iceberg::Properties{{"write.metadata.previous-versions-max", "5"}});
  const std::string orphan = lake.put("data/left-behind.parquet");
  lake.overwrite();
  const SnapshotId first = lake.head();
  commit_often(lake, 60, kDayMs);
  EXPECT_TRUE(survives(lake, first));
  EXPECT_TRUE(lake.stored().contains(orphan));
  EXPECT_GT(lake.world.storage->locations().size() - lake.stored().size(), 60) << "another engine's metadata files";
}

TEST(AutomaticMaintenance, MakesNoCallWhileNothingIsDue) {
  for (const char* mode : {"all", "off"}) {
    Lake lake({{kAutoModeProperty, mode}});
    commit_often(lake, mode == std::string_view("off") ? 30 : 5, 1000);
    Subject subject{.catalog = lake.catalog.get(), .name = lake.name, .table = lake.table()};
    lake.faults.at = [](std::string_view moment) { ADD_FAILURE() << moment; };
    EXPECT_EQ(maintain_if_due(lake.world.context, subject, {}).outcome(), "up_to_date");
  }
}

TEST(AutomaticMaintenance, RemovesWhatTasksAndRunsLeftBehindButNotAStagedRunsRows) {
  Lake lake(thinned());
  lake.overwrite();
  lake.put("_floeline/tasks/p-1/0.shuffle");
  lake.put("_floeline/runs/p-1/0.rows");
  lake.put("_floeline/runs/staged-1/0.rows");
  const std::string staged = lake.put("_floeline/runs/staged-2/0.rows");
  lake.update({iceberg::SetProperties{{{"floeline.note", "_floeline/runs/staged-2/changes.json"}}}});
  lake.wait(4 * kDayMs);
  do_what_is_due(lake);
  Names needed = lake.reached();
  needed.insert(staged);
  EXPECT_EQ(lake.stored(), needed);
}

}  // namespace
}  // namespace floeline::maintenance::upkeep
