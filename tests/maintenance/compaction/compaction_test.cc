// What compaction chooses to do.

#include "data/changes/net_changes.h"
#include "maintenance/compaction/compaction_support.h"

namespace floeline::maintenance::compacting {
namespace {

using testing::ElementsAre;

/// Files of up to about 1,000 rows are always merged, and those of over 10,000 are not small.
Setup mid_sized(int version = 2) {
  return {.version = version, .properties = {{"write.target-file-size-bytes", "200000"}}};
}

Ids range_of_ids(std::int64_t begin, std::int64_t end) {
  Ids ids;
  for (; begin < end; ++begin) {
    ids.insert(begin);
  }
  return ids;
}

std::multiset<std::int64_t> rows_by_file(const Lake& lake) {
  std::multiset<std::int64_t> rows;
  for (const iceberg::LiveFile& live : lake.files()) {
    rows.insert(live.file.record_count);
  }
  return rows;
}

TEST(Compaction, RanksPartitionsOfAnyAgeAndTakesTheWorst) {
  Lake lake;
  EXPECT_THAT(rank_partitions(lake.world.context, lake.table()), testing::IsEmpty());
  EXPECT_EQ(lake.compact().commits, 0);
  for (const int part : {0, 0, 0, 1, 2, 2, 2, 2, 3, 3}) {
    lake.append(part, 10);
  }
  lake.delete_by_position({0, 10, 11});
  std::vector<std::tuple<std::string, std::int64_t, std::int64_t, std::int64_t, std::int64_t>> ranked;
  for (const PartitionHealth& health : rank_partitions(lake.world.context, lake.table())) {
    ranked.emplace_back(health.name, health.small_files, health.delete_files, health.deletes, health.files_saved);
  }
  EXPECT_THAT(ranked, ElementsAre(std::tuple("part=0", 3, 2, 3, 4), std::tuple("part=2", 4, 0, 0, 3),
                                  std::tuple("part=3", 2, 0, 0, 1), std::tuple("part=1", 1, 0, 0, 0)));

  const auto counts = [](const CompactionResult& result) {
    return std::tuple(result.partitions, result.data_files_removed, result.delete_files_removed,
                      result.data_files_added, result.commits);
  };
  const std::vector<std::string> stored = lake.world.storage->locations();
  EXPECT_EQ(counts(lake.compact({.top = 2, .is_dry_run = true})), std::tuple(2, 7, 2, 2, 1));
  EXPECT_EQ(lake.world.storage->locations(), stored);
  EXPECT_EQ(counts(lake.compact({.top = 2})), std::tuple(2, 7, 2, 2, 1));
  EXPECT_THAT(rows_by_file(lake), ElementsAre(10, 10, 10, 27, 40));
  EXPECT_EQ(lake.head().operation(), "replace");

  const auto in_part = [](std::int64_t part) { return iceberg::Expression{iceberg::Expression::Op::Eq, 2, part}; };
  EXPECT_EQ(lake.compact({.filter = in_part(1)}).commits, 0);
  EXPECT_EQ(lake.compact({.filter = in_part(3)}).data_files_removed, 2);
  lake.check();
}

TEST(Compaction, LeavesALargeFileAloneForOneNeighbourOrAFewDeletes) {
  Lake lake(mid_sized());
  lake.append(0, 5000);
  lake.append(0, 10);
  lake.delete_by_position(range_of_ids(0, 499));
  lake.delete_by_equality({600}, 0);
  EXPECT_EQ(lake.compact().data_files_removed, 1) << "the tiny file is older than the equality delete";
  EXPECT_EQ(lake.compact().commits, 0);

  lake.append(0, 10);
  lake.compact();
  EXPECT_THAT(rows_by_file(lake), ElementsAre(20, 5000));

  lake.delete_by_position({499});
  lake.compact();
  EXPECT_THAT(rows_by_file(lake), ElementsAre(4519));
  EXPECT_EQ(lake.total("delete-files"), 0);
  lake.check();
}

TEST(Compaction, LateUpdatesLeaveFilesFlatAndWriteAmplificationBounded) {
  Lake lake(mid_sized(3));
  lake.append(0, 30'000);
  SeededRandom random(3);
  std::int64_t rewritten = 0;
  constexpr int kRounds = 40;
  constexpr std::size_t kUpdates = 200;
  for (int round = 0; round < kRounds; ++round) {
    Ids ids;
    while (ids.size() < kUpdates) {
      ids.insert(static_cast<std::int64_t>(random.below(30'000)));
    }
    lake.delete_by_position(ids);
    lake.insert(ids, 0);
    if (lake.compact().commits > 0) {
      rewritten += std::stoll(lake.head().summary.at("added-records"));
    }
    EXPECT_LE(lake.total("data-files"), 6);
    EXPECT_LE(lake.total("position-deletes"), 3300);
  }
  // Rewriting the partition each time would make it 150.
  EXPECT_LE(rewritten, 15 * kRounds * kUpdates);
  lake.check();
}

TEST(Compaction, EqualityDeletesOnALargeFileGoOnceTheyAreMany) {
  Lake lake(mid_sized());
  lake.append(0, 60'000);
  lake.append(0, 20'000);
  for (std::int64_t id = 0; id < 32; ++id) {
    EXPECT_EQ(lake.compact().commits, 0) << id;
    lake.delete_by_equality({id}, 0);
  }
  EXPECT_EQ(lake.compact().data_files_removed, 1) << "bounds rule out the second file";
  EXPECT_EQ(lake.total("delete-files"), 0);
  lake.check();
}

TEST(Compaction, DropsDanglingDeletesWithoutReadingRows) {
  Lake lake(mid_sized());
  lake.append(0, 10);
  lake.append(0, 10);
  lake.delete_by_position({1, 11}, Lake::Style::Shared);
  lake.delete_by_equality({2}, 0);
  lake.delete_by_copying({3, 13});
  lake.delete_by_copying(range_of_ids(0, 10));
  lake.delete_by_equality({99}, 5);
  std::int64_t dangling = 0;
  for (const PartitionHealth& health : rank_partitions(lake.world.context, lake.table())) {
    dangling += health.dangling_delete_files;
  }
  EXPECT_EQ(dangling, 3);
  const std::int64_t read_before = lake.world.events.data_bytes_read;
  const CompactionResult result = lake.compact();
  EXPECT_EQ(std::tuple(result.delete_files_removed, result.data_files_removed), std::tuple(3, 0));
  EXPECT_EQ(lake.world.events.data_bytes_read, read_before);
  lake.check();
}

TEST(Compaction, ADeleteThatReachesEverySpecStaysUntilItsLastOlderFileGoes) {
  Lake lake;
  for (const int part : {0, 0, 1}) {
    lake.append(part, 10);
  }
  lake.append(1, 10, Lake::kUnpartitioned);
  lake.delete_by_equality({0, 20, 30}, std::nullopt);
  lake.compact({.top = 1});
  EXPECT_EQ(lake.total("delete-files"), 1);
  lake.check();
  lake.compact();
  EXPECT_EQ(lake.total("delete-files"), 0);
  EXPECT_EQ(lake.total("records"), 37);
  lake.check();
}

TEST(Compaction, APartitionLargerThanMemoryIsSortedAndCommittedInGroups) {
  Lake lake({.version = 3, .is_sorted = true, .threads = 1, .memory_bytes = 20'000});
  for (int file = 0; file < 150; ++file) {
    lake.append(0, 20);
  }
  lake.check();
  const CompactionResult result =
      lake.compact_while([&] { lake.delete_by_position({lake.model.begin()->first, 700}); }, 3);
  EXPECT_GE(result.commits, 3);
  EXPECT_EQ(result.partitions, 1);
  ASSERT_EQ(lake.total("data-files"), 1);
  EXPECT_EQ(lake.files()[0].file.sort_order_id, lake.metadata().default_sort_order_id);
  lake.check();
}

TEST(Compaction, FillsFilesToTheTargetHoweverWellTheyCompress) {
  Lake lake({.properties = {{"write.target-file-size-bytes", "40000"}}});
  for (int file = 0; file < 40; ++file) {
    lake.append(0, 700);
  }
  lake.compact();
  const std::vector<iceberg::LiveFile> files = lake.files();
  EXPECT_LE(std::ranges::count_if(files, [](const auto& live) { return live.file.size_bytes < 20'000; }), 2);
  for (const iceberg::LiveFile& live : files) {
    EXPECT_LT(live.file.size_bytes, 50'000);
  }
  EXPECT_EQ(lake.compact().commits, 0);
  lake.check();
}

TEST(Compaction, CopiesRowGroupsWithoutDeletesAndMapsLaterOnesOntoThem) {
  for (const int version : {2, 3}) {
    Lake lake({.version = version});
    lake.world.context.tuning.row_group_rows = 100;
    lake.append(0, 250);
    lake.append(0, 60);
    lake.delete_by_position({150});
    lake.check();
    lake.compact_while([&] { lake.delete_by_position({0, 149, 151, 249, 309}); });
    // Encoded afresh, the 309 rows would make four groups. A v3 file that stores no lineage must be.
    const DataFile file = lake.files().at(0).file;
    const data::RowGroupSource source(lake.world.context, *lake.world.storage, file.path);
    const data::FileReader reader(lake.world.context, lake.table(), lake.metadata().schema());
    std::vector<std::int64_t> group_rows;
    for (int group = 0; group < source.group_count(); ++group) {
      group_rows.push_back(reader.read(file, {}, {.part = group, .part_count = source.group_count()})()->num_rows());
    }
    EXPECT_EQ(group_rows, (version == 2 ? std::vector<std::int64_t>{99, 100, 50, 60}
                                        : std::vector<std::int64_t>{100, 100, 100, 9}));
    lake.check();
    lake.compact();
    lake.check();
  }
}

TEST(Compaction, NetChangesAcrossItReadNoData) {
  Lake lake;
  lake.append(0, 10);
  lake.append(0, 10);
  lake.delete_by_position({3});
  const iceberg::SnapshotId before = lake.head().id;
  ASSERT_EQ(lake.compact().commits, 1);
  const std::int64_t read_before = lake.world.events.data_bytes_read;
  const data::RowDiff diff = data::net_changes(lake.world.context, lake.table(), lake.metadata().snapshot(before),
                                               &lake.head(), lake.metadata().schema(), std::array{0});
  EXPECT_EQ(diff.counts, data::ChangeCounts{});
  EXPECT_EQ(lake.world.events.data_bytes_read, read_before);
}

TEST(Compaction, ADamagedFileIsReportedOnceTheOtherPartitionsAreDone) {
  Lake lake;
  for (const int part : {0, 0, 1, 1}) {
    lake.append(part, 10);
  }
  const DataFile damaged = lake.files()[0].file;
  lake.world.storage->remove(damaged.path);
  lake.world.storage->write(damaged.path, std::string(damaged.size_bytes, 'x'));
  EXPECT_TRUE(test::fails_with(ErrorKind::Corrupt, damaged.path, [&] { lake.compact(); }));
  EXPECT_THAT(rows_by_file(lake), ElementsAre(10, 10, 20));
}

TEST(Compaction, RefusesAFileThatHoldsOtherRowsThanItsManifestCounts) {
  Lake lake;
  lake.append(0, 10);
  DataFile miscounted = lake.files()[0].file;
  lake.commit({.removed = {miscounted}});
  --miscounted.record_count;
  lake.commit({.added = {miscounted}});
  lake.append(0, 10);
  EXPECT_TRUE(test::fails_with(ErrorKind::Corrupt, "does not hold the 9 rows", [&] { lake.compact(); }));
  EXPECT_EQ(lake.total("data-files"), 2);
}

TEST(Compaction, SaysThatItLeavesOrcFilesAlone) {
  Lake lake;
  lake.append(0, 10);
  DataFile orc = lake.files()[0].file;
  orc.path += ".orc";
  orc.format = iceberg::FileFormat::Orc;
  lake.commit({.added = {orc}});
  EXPECT_EQ(lake.compact().commits, 0);
  EXPECT_THAT(lake.world.warnings, ElementsAre(testing::HasSubstr("leaves 1 partition of db.t alone")));
}

}  // namespace
}  // namespace floeline::maintenance::compacting
