// Compaction among other writers, and under commits whose outcome is unknown.

#include "iceberg/manifests/manifest_list.h"
#include "maintenance/compaction/compaction_support.h"

namespace floeline::maintenance::compacting {
namespace {

using Outcome = catalog::CommitResult::Outcome;

/// Ids 0 to 29 in three files of partition 0, and 30 to 49 in two of partition 1.
struct Scattered : Lake {
  explicit Scattered(const Setup& setup = {}) : Lake(setup) {
    for (const int part : {0, 0, 0, 1, 1}) {
      append(part, 10);
    }
    check();
  }

  [[nodiscard]] std::size_t stored_data_files() const {
    return std::ranges::count_if(world.storage->locations(), [](const std::string& location) {
      return location.ends_with(".parquet") && !location.ends_with("-deletes.parquet");
    });
  }
};

class CompactionRace : public testing::TestWithParam<int> {};

INSTANTIATE_TEST_SUITE_P(Versions, CompactionRace, testing::Values(2, 3));

TEST_P(CompactionRace, APositionDeleteThatLandsMeanwhileIsMappedOntoTheOutput) {
  Scattered lake({.version = GetParam()});
  lake.delete_by_position({1, 12});
  std::int64_t next = 13;
  EXPECT_EQ(lake.compact_while([&] { lake.delete_by_position({0, next++, 49}); }, 2).data_files_removed, 5);
  EXPECT_EQ(std::tuple(lake.total("data-files"), lake.total("records"), lake.total("position-deletes")),
            std::tuple(2, 48, 4));
  lake.check();
}

TEST_P(CompactionRace, OutputsKeepTheStartingSequenceNumberSoALaterEqualityDeleteApplies) {
  Scattered lake({.version = GetParam()});
  const std::int64_t start = lake.head().sequence_number;
  lake.compact_while([&] { lake.delete_by_equality({5}, 0); });
  ASSERT_EQ(lake.total("data-files"), 2);
  for (const iceberg::LiveFile& live : lake.files()) {
    EXPECT_EQ(live.file.data_sequence_number, start);
  }
  for (const auto& manifest : iceberg::read_manifest_list(lake.world.context, lake.table(), &lake.head())) {
    if (manifest.count(iceberg::EntryStatus::Added).files > 0 && manifest.added_snapshot_id == lake.head().id) {
      EXPECT_EQ(manifest.min_sequence_number, start) << "Java drops deletes that are older than this";
    }
  }
  lake.check();
}

TEST_P(CompactionRace, AnEqualityDeleteIsKeptWhileALiveFileOrOneInFlightNeedsIt) {
  Scattered lake({.version = GetParam()});
  lake.compact_while([&] {
    lake.delete_by_equality({5}, 0);
    lake.insert({5}, 0);
  });
  EXPECT_EQ(lake.total("equality-deletes"), 1);
  lake.check();

  // Another engine's rewrite, begun before the delete, replaces an input and still depends on the delete.
  const auto is_older = [](const iceberg::LiveFile& live) { return !live.deletes.empty(); };
  const std::vector<iceberg::LiveFile> files = lake.files();
  const DataFile input = std::ranges::find_if(files, is_older)->file;
  DataFile copy = input;
  copy.path += ".copy";
  lake.world.storage->write(copy.path, lake.world.storage->read(input.path, INT32_MAX));
  lake.compact_while([&] { lake.commit({{copy}, {input}}, commit::Rewrite{input.data_sequence_number}); });
  EXPECT_EQ(lake.total("equality-deletes"), 1);
  lake.check();
}

TEST(CompactionFaults, MergedPositionDeletesTakeTheirInputsHighestNumberAndEqualityDeletesAreNeverMerged) {
  Lake lake({.properties = {{"write.target-file-size-bytes", "100000"}}});
  lake.append(0, 10'000);
  lake.append(0, 10'000);
  lake.delete_by_position({1}, Lake::Style::Beside);
  lake.delete_by_equality({7}, 0);
  lake.delete_by_position({2}, Lake::Style::Beside);
  lake.delete_by_position({3, 10'003}, Lake::Style::Shared);
  lake.delete_by_equality({8}, 0);
  const CompactionResult result = lake.compact_while([&] { lake.delete_by_position({4}, Lake::Style::Beside); });
  EXPECT_EQ(std::tuple(result.data_files_removed, result.delete_files_removed), std::tuple(0, 3));
  lake.check();
  lake.compact();
  std::multiset<std::tuple<FileContent, std::int64_t, std::int64_t>> deletes;
  for (const iceberg::LiveFile& live : lake.files()) {
    for (const auto& file : live.deletes) {
      deletes.emplace(file->content, file->data_sequence_number, file->record_count);
    }
  }
  using enum FileContent;
  EXPECT_THAT(deletes, testing::ElementsAre(std::tuple(PositionDeletes, 6, 1), std::tuple(PositionDeletes, 8, 4),
                                            std::tuple(EqualityDeletes, 4, 1), std::tuple(EqualityDeletes, 7, 1)));
  lake.check();
}

TEST(CompactionFaults, AWriterThatStillPointsAtReplacedFilesCannotCommit) {
  Scattered lake;
  const DataFile replaced = lake.files()[0].file;
  lake.compact();
  EXPECT_TRUE(
      test::fails_with(ErrorKind::Transient, "not in the snapshot", [&] { lake.commit({.removed = {replaced}}); }));
}

TEST(CompactionFaults, RowsKeepTheirIdsAndLastUpdatedSequenceNumbers) {
  Scattered lake({.version = 3});
  lake.delete_by_position({4, 14});
  ASSERT_EQ(lake.compact().data_files_removed, 5);
  lake.check();
  lake.append(0, 10);
  lake.check();
  ASSERT_EQ(lake.compact().data_files_removed, 2);
  lake.check();
}

TEST(CompactionFaults, IdsGivenByTheFirstCommitAfterAnUpgradeAreNotLost) {
  Scattered lake;
  lake.alter([](iceberg::TableMetadata& metadata) { metadata.format_version = 3; });
  const auto first_commit = [&] {
    lake.append(2, 1);
    lake.check();
  };
  EXPECT_EQ(lake.compact_while(first_commit).commits, 0);
  EXPECT_EQ(lake.compact().commits, 1);
  lake.check();
}

TEST_P(CompactionRace, ARollbackToBeforeTheStartGivesItAllUp) {
  Scattered lake({.version = GetParam()});
  const iceberg::SnapshotId before = lake.head().id;
  lake.delete_by_equality({5}, 0);
  EXPECT_EQ(lake.compact_while([&] { lake.roll_back_to(before); }).commits, 0);
  EXPECT_EQ(lake.head().id, before);
  lake.check();
}

TEST_P(CompactionRace, ADeleteThatIsRolledBackIsNotMapped) {
  Scattered lake({.version = GetParam()});
  const iceberg::SnapshotId start = lake.head().id;
  bool has_deleted = false;
  const auto others = [&] {
    std::exchange(has_deleted, true) ? lake.roll_back_to(start) : lake.delete_by_position({5});
  };
  EXPECT_EQ(lake.compact_while(others, 2).commits, 1);
  EXPECT_EQ(lake.total("delete-files"), 0);
  lake.check();
}

TEST_P(CompactionRace, ARemovedInputCostsOnlyItsOwnOutput) {
  Scattered lake({.version = GetParam(), .properties = {{"write.merge.mode", "copy-on-write"}}});
  const CompactionResult result = lake.compact_while([&] { lake.delete_by_copying({5}); });
  EXPECT_EQ(std::tuple(result.partitions, result.data_files_removed), std::tuple(1, 2));
  EXPECT_EQ(lake.total("delete-files"), 0);
  lake.check();
}

TEST_P(CompactionRace, WhereDeleteFilesAreWelcomeASmallRemovedInputIsDeletedFromTheOutput) {
  Scattered lake({.version = GetParam()});
  EXPECT_EQ(lake.compact_while([&] { lake.delete_by_copying({5}); }).data_files_removed, 4);
  EXPECT_EQ(lake.total("position-deletes"), 10);
  lake.check();
}

TEST_P(CompactionRace, TheLoserOfTwoCompactionsCommitsNothing) {
  Scattered lake({.version = GetParam()});
  EXPECT_EQ(lake.compact_while([&] { EXPECT_EQ(lake.compact().commits, 1); }).commits, 0);
  lake.check();
}

TEST(CompactionFaults, OutputsThatWereNeverOfferedAreRemoved) {
  Scattered lake({.threads = 1});
  int created = 0;
  lake.faults.at = [&](std::string_view moment) {
    if (moment == "create" && ++created == 2) {
      throw Error(ErrorKind::Transient, "The disk is full");
    }
  };
  EXPECT_TRUE(test::fails_with(ErrorKind::Transient, "disk is full", [&] { lake.compact(); }));
  EXPECT_EQ(lake.stored_data_files(), 5);
}

TEST(CompactionFaults, AColumnAddedMeanwhileWastesNoWork) {
  Scattered lake;
  const auto add_column = [](iceberg::TableMetadata& metadata) {
    iceberg::Schema& schema = metadata.schemas.emplace_back(iceberg::Schema(metadata.schema()));
    schema.fields.push_back({++metadata.last_column_id, "added", {iceberg::TypeId::Long}});
    metadata.current_schema_id = ++schema.id;
  };
  EXPECT_EQ(lake.compact_while([&] { lake.alter(add_column); }).commits, 1);
  EXPECT_EQ(lake.stored_data_files(), 7);
  lake.check();
}

TEST(CompactionFaults, ACommitThatLandsButFailsIsFoundAndNothingIsDeleted) {
  Scattered lake;
  lake.faults.commit = [](const auto& make) {
    make();
    return catalog::CommitResult{Outcome::Unknown, "503"};
  };
  lake.faults.at = [](std::string_view moment) { EXPECT_NE(moment, "remove"); };
  const CompactionResult result = lake.compact();
  EXPECT_EQ(std::tuple(result.commits, result.data_files_removed), std::tuple(1, 5));
  lake.check();
}

TEST(CompactionFaults, ACommitThatLandsLongAfterItsTimeoutFindsItsFiles) {
  Scattered lake;
  std::function<catalog::CommitResult()> late;
  lake.faults.commit = [&](const auto& make) {
    late = late ? late : make;
    return catalog::CommitResult{Outcome::Unknown, "timed out"};
  };
  lake.faults.at = [](std::string_view moment) { EXPECT_NE(moment, "remove"); };
  EXPECT_TRUE(test::fails_with(ErrorKind::Transient, "timed out", [&] { lake.compact(); }));
  ASSERT_EQ(late().outcome, Outcome::Committed);
  EXPECT_EQ(lake.total("data-files"), 2);
  lake.check();
}

TEST(CompactionFaults, AnotherAttemptReadsAndWritesOnlyWhatOthersChanged) {
  Lake lake({.properties = {{"commit.manifest-merge.enabled", "false"}}, .threads = 1});
  for (int file = 0; file < 60; ++file) {
    lake.append(file % 20, 10);
  }
  int calls = 0;
  std::vector<int> calls_by_attempt;
  lake.faults.at = [&](std::string_view moment) { calls += moment == "open" || moment == "create" ? 1 : 0; };
  std::int64_t next = 0;
  const auto others = [&] {
    calls_by_attempt.push_back(calls);
    lake.delete_by_position({next++});
    calls = 0;
  };
  EXPECT_EQ(lake.compact_while(others, 3).data_files_removed, 60);
  EXPECT_THAT(calls_by_attempt, testing::ElementsAre(testing::Gt(200), testing::Lt(15), testing::Lt(15)));
  lake.check();
}

/// Other engines, at random.
class Others {
 public:
  Others(Lake& lake, std::uint64_t seed) : lake_(lake), random_(seed) {}

  void step() {
    const std::int64_t part = number_below(3);
    const std::uint64_t choice = lake_.model.size() < 20 ? 0 : random_.below(20);
    if (choice < 6) {
      lake_.append(part, 1 + number_below(choice == 0 ? 400 : 15), choice == 1 ? Lake::kUnpartitioned : Lake::kByPart);
    } else if (choice < 12) {
      lake_.delete_by_position(some_ids(), static_cast<Lake::Style>(choice % 3));
    } else if (choice < 15) {
      lake_.delete_by_equality(some_ids(), part);
    } else if (choice < 17) {
      const Ids ids = some_ids();
      lake_.delete_by_equality(ids, std::nullopt);
      lake_.insert(ids, part);
    } else if (choice < 19) {
      lake_.delete_by_copying({*some_ids().begin()});
    } else {
      lake_.compact({.top = 1});
    }
    lake_.check();
  }

 private:
  std::int64_t number_below(std::int64_t bound) { return static_cast<std::int64_t>(random_.below(bound)); }

  Ids some_ids() {
    Ids ids;
    for (std::int64_t count = 1 + number_below(8); count > 0; --count) {
      ids.insert(std::next(lake_.model.begin(), number_below(std::ssize(lake_.model)))->first);
    }
    return ids;
  }

  Lake& lake_;
  SeededRandom random_;
};

int seed_count() {
  const char* seeds = std::getenv("FLOELINE_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return 16 * (seeds == nullptr ? 1 : std::stoi(seeds));
}

class CompactionModel : public testing::TestWithParam<int> {};

INSTANTIATE_TEST_SUITE_P(Seeds, CompactionModel, testing::Range(0, seed_count()));

TEST_P(CompactionModel, RowsAndLineageFollowTheModelWhateverOthersDo) {
  const auto seed = static_cast<std::uint64_t>(GetParam());
  SeededRandom random(seed + 1000);
  const auto pick = [&]<typename T>(std::initializer_list<T> choices) {
    return choices.begin()[random.below(choices.size())];
  };
  Lake lake({.version = seed % 2 == 0 ? 2 : 3,
             .properties = {{"write.target-file-size-bytes", pick({"1500", "5000", "20000", "500000000"})},
                            {"write.merge.mode", pick({"merge-on-read", "merge-on-read", "copy-on-write"})},
                            {"commit.manifest.min-count-to-merge", pick({"3", "100"})}},
             .is_sorted = seed % 6 >= 4,
             .seed = seed,
             .threads = pick({1, 3}),
             .memory_bytes = pick({4096, 1 << 30})});
  lake.world.context.tuning = {.batch_rows = pick({13, 1000}), .row_group_rows = pick({30, 1000})};
  lake.is_on_cluster = seed % 5 < 2;
  Others others(lake, seed);
  for (int round = 0; round < 3 && !HasFailure(); ++round) {
    SCOPED_TRACE(fmt::format("round {}", round));
    for (std::uint64_t steps = 4 + random.below(10); steps > 0; --steps) {
      others.step();
    }
    lake.compact_while([&] { others.step(); }, pick({0, 1, 3, 6}));
    lake.check();
  }
  lake.compact();
  lake.check();
  EXPECT_EQ(lake.compact().commits, 0);
  for (const PartitionHealth& health : rank_partitions(lake.world.context, lake.table())) {
    EXPECT_EQ(std::tuple(health.files_saved, health.dangling_delete_files), std::tuple(0, 0)) << health.name;
  }
}

}  // namespace
}  // namespace floeline::maintenance::compacting
