#include <algorithm>

#include "maintenance/manifests/manifest_layout.h"
#include "maintenance/upkeep_support.h"

namespace floeline::maintenance::upkeep {
namespace {

using iceberg::ManifestFile;

ManifestShape shape_with(const std::map<std::uint32_t, std::int64_t>& weights, std::size_t number) {
  ManifestShape shape;
  for (const auto& [partition, weight] : weights) {
    shape.shares.push_back({.partition = partition, .manifest = static_cast<std::uint32_t>(number), .weight = weight});
    shape.length_bytes += weight;
  }
  return shape;
}

std::vector<ManifestShape> shapes_after(const std::vector<ManifestShape>& before, const ManifestLayout& layout) {
  std::vector<std::map<std::uint32_t, std::int64_t>> manifests;
  std::map<std::uint32_t, std::size_t> taken;
  for (const auto& shares : layout) {
    manifests.emplace_back();
    for (const ManifestShare& share : shares) {
      manifests.back()[share.partition] += share.weight;
      ++taken[share.manifest];
    }
  }
  for (std::uint32_t i = 0; i < before.size(); ++i) {
    if (taken.contains(i)) {
      EXPECT_EQ(taken[i], before[i].shares.size());
      continue;
    }
    manifests.emplace_back();
    for (const ManifestShare& share : before[i].shares) {
      manifests.back()[share.partition] = share.weight;
    }
  }
  std::vector<ManifestShape> after;
  for (const auto& weights : manifests) {
    after.push_back(shape_with(weights, after.size()));
  }
  return after;
}

TEST(ManifestLayout, AnyHistoryEndsClusteredAndPlanningAgainFindsNothing) {
  constexpr std::int64_t kTarget = 500;
  for (std::uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SeededRandom random(seed);
    const std::uint64_t partitions = 1 + random.below(60);
    std::vector<ManifestShape> shapes;
    for (int round = 0; round < 12; ++round) {
      for (auto added = random.below(6); added > 0; --added) {
        std::map<std::uint32_t, std::int64_t> weights;
        const std::uint64_t start = random.below(partitions);
        const std::uint64_t width = 1 + random.below(partitions - start);
        const std::uint64_t heaviest = std::uint64_t{1} << random.below(12);
        for (auto entries = 1 + random.below(8); entries > 0; --entries) {
          weights[start + random.below(width)] += 1 + static_cast<std::int64_t>(random.below(heaviest));
        }
        shapes.push_back(shape_with(weights, shapes.size()));
        shapes.back().is_wasteful = random.below(10) == 0;
      }
      shapes = shapes_after(shapes, clustered_manifests(shapes, kTarget));
      ASSERT_TRUE(clustered_manifests(shapes, kTarget).empty()) << round;
      for (std::uint32_t partition = 0; partition < partitions; ++partition) {
        const auto lies_across = [&](const ManifestShape& shape) {
          return shape.shares.front().partition < partition && partition < shape.shares.back().partition;
        };
        ASSERT_LE(std::ranges::count_if(shapes, lies_across), 2);
      }
    }
  }
}

TEST(ManifestLayout, LateFilesGatherWithoutRewritingTheFullManifests) {
  std::vector<ManifestShape> shapes = {shape_with({{0, 500}, {9, 500}}, 0), shape_with({{10, 500}, {19, 500}}, 1),
                                       shape_with({{20, 500}, {29, 500}}, 2), shape_with({{3, 5}, {25, 5}}, 3)};
  const auto sources = [&] {
    std::set<std::uint32_t> numbers;
    for (const auto& shares : clustered_manifests(shapes, 500)) {
      std::ranges::for_each(shares, [&](const ManifestShare& share) { numbers.insert(share.manifest); });
    }
    return numbers;
  };
  EXPECT_THAT(sources(), testing::IsEmpty());
  shapes.push_back(shape_with({{4, 5}}, 4));
  EXPECT_THAT(sources(), testing::ElementsAre(3, 4));
  shapes.push_back(shape_with({{5, 200}}, 5));
  EXPECT_THAT(sources(), testing::ElementsAre(0, 2, 3, 4, 5));
}

using StoredEntry = std::tuple<DataFile, SnapshotId, std::optional<std::int64_t>>;

std::map<std::string, StoredEntry> entries_of_main(Lake& lake) {
  std::map<std::string, StoredEntry> entries;
  for (const ManifestFile& manifest : lake.manifests()) {
    for (const iceberg::ManifestEntry& entry : lake.live_entries(manifest)) {
      EXPECT_TRUE(
          entries.try_emplace(entry.file.identity(), entry.file, entry.snapshot_id, entry.file_sequence_number).second);
    }
  }
  return entries;
}

void commit_at_random(Lake& lake) {
  Random& random = lake.world.random;
  iceberg::FileChanges changes;
  for (auto count = 1 + random.below(5); count > 0; --count) {
    DataFile& file = changes.added.emplace_back(lake.new_file(static_cast<std::int64_t>(random.below(9))));
    if (random.below(8) == 0) {
      file.partition = {iceberg::Value()};
      file.split_offsets = {4, 90};
      file.sort_order_id = 0;
      file.key_metadata = "key";
    }
  }
  for (const iceberg::LiveFile& live : lake.plan()) {
    if (const auto choice = random.below(12); choice == 0) {
      changes.removed.push_back(live.file);
    } else if (choice == 1 && live.deletes.empty()) {
      changes.added.push_back(lake.new_deletes(live.file));
    }
  }
  lake.commit(changes);
}

void expect_one_manifest_per_partition(Lake& lake) {
  std::set<std::pair<iceberg::ManifestContent, iceberg::Partition>> seen;
  for (const ManifestFile& manifest : lake.manifests()) {
    const auto entries = lake.live_entries(manifest);
    EXPECT_TRUE(seen.emplace(manifest.content, entries.at(0).file.partition).second);
    EXPECT_EQ(manifest.partitions.at(0).lower_bound, manifest.partitions.at(0).upper_bound);
    EXPECT_NE(manifest.partitions.at(0).contains_null, manifest.partitions.at(0).lower_bound.has_value());
  }
}

TEST(Manifests, RandomHistoriesKeepEveryEntryAndASecondRunDoesNothing) {
  for (std::uint64_t seed = 0; seed < 16 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    // Without memory, every entry is spilled.
    Lake lake({{"commit.manifest.target-size-bytes", seed % 3 == 0 ? "300" : "20000"}}, 2 + static_cast<int>(seed % 2),
              seed, seed % 5 == 0 ? 0 : 1 << 30);
    const MaintenanceOptions options{.steps = {Step::Manifests}, .manifest_per_partition = seed % 4 >= 2};
    for (int round = 0; round < 4; ++round) {
      for (int commits = 0; commits < 3; ++commits) {
        commit_at_random(lake);
      }
      const auto before = entries_of_main(lake);
      MaintenanceOptions rehearsal = options;
      rehearsal.is_dry_run = true;
      const ManifestResult planned = *lake.run(rehearsal).manifests;
      lake.run(options);
      EXPECT_EQ(std::ssize(lake.manifests()), planned.manifests_kept + planned.manifests_added);
      EXPECT_EQ(entries_of_main(lake), before);
      EXPECT_EQ(lake.run(options).outcome(), "up_to_date");
      if (*options.manifest_per_partition) {
        expect_one_manifest_per_partition(lake);
      }
    }
  }
}

TEST(Manifests, ACommitAtAnyMomentIsKept) {
  for (int moment = 0; !HasFailure(); ++moment) {
    SCOPED_TRACE(moment);
    Lake lake({}, 3, moment);
    for (int commits = 0; commits < 4; ++commits) {
      commit_at_random(lake);
    }
    std::map<std::string, StoredEntry> expected = entries_of_main(lake);
    lake.interrupt_at("", moment, [&] {
      commit_at_random(lake);
      expected = entries_of_main(lake);
    });
    lake.run({.steps = {Step::Manifests}});
    lake.faults = {};
    EXPECT_EQ(entries_of_main(lake), expected);
    if (!lake.was_interrupted) {
      EXPECT_GT(moment, 10);
      break;
    }
  }
}

TEST(Manifests, WhenMainHasMovedOnlyWhatItTouchedIsWrittenAgain) {
  Lake lake;
  const DataFile removed = lake.new_file(0);
  lake.commit({.added = {removed}});
  lake.commit({.added = {lake.new_file(0), lake.new_file(1), lake.new_file(2)}});
  lake.commit({.added = {lake.new_file(0), lake.new_file(1), lake.new_file(2)}});
  lake.update({iceberg::SetProperties{{{"floeline.manifest-per-partition", "true"}}}});
  lake.interrupt_at("commit", 0, [&] { lake.commit({.added = {lake.new_file(7)}, .removed = {removed}}); });

  EXPECT_EQ(lake.run({.steps = {Step::Manifests}}).manifests->manifests_added, 3);
  EXPECT_EQ(lake.plan().size(), 7);
  EXPECT_EQ(std::ranges::count_if(lake.stored(), [](const auto& file) { return file.contains(commit::kArrangedMark); }),
            4);
}

TEST(Manifests, OrdinaryCommitsMergeAroundTheLayout) {
  Lake lake({{"commit.manifest.target-size-bytes", "300"}, {"commit.manifest.min-count-to-merge", "2"}});
  iceberg::FileChanges changes;
  for (int i = 0; i < 24; ++i) {
    changes.added.push_back(lake.new_file(i * 5 % 12));
  }
  lake.commit(changes);
  lake.run({.steps = {Step::Manifests}});
  const std::size_t clustered = lake.manifests().size();
  ASSERT_GT(clustered, 2);

  lake.update({iceberg::RemoveProperties{{"commit.manifest.target-size-bytes"}}});
  for (int i = 0; i < 3; ++i) {
    lake.commit({.added = {lake.new_file(i)}, .removed = {changes.added[i]}});
  }
  EXPECT_EQ(lake.manifests().size(), clustered + 1);
}

TEST(Manifests, StrippingKeepsThePathsOfPositionDeletes) {
  Lake lake({{"write.metadata.metrics.column.part", "full"}, {"write.metadata.metrics.column.id", "counts"}});
  const DataFile data = lake.new_file();
  const DataFile deletes = lake.new_deletes(data);
  lake.commit({.added = {data, deletes}});
  const MaintenanceOptions options{.steps = {Step::Manifests}, .stats_columns = {{"id"}}};

  EXPECT_EQ(lake.run(options).manifests->manifests_removed, 1);
  const auto entries = entries_of_main(lake);
  EXPECT_THAT(std::get<DataFile>(entries.at(data.path)).stats, testing::ElementsAre(data.stats[0]));
  EXPECT_EQ(std::get<DataFile>(entries.at(deletes.path)).stats, deletes.stats);
  EXPECT_EQ(lake.table().metadata->properties, (iceberg::Properties{{"write.metadata.metrics.default", "none"},
                                                                    {"write.metadata.metrics.column.id", "counts"}}));
  EXPECT_EQ(lake.run(options).outcome(), "up_to_date");
}

}  // namespace
}  // namespace floeline::maintenance::upkeep
