#include "commit/snapshot_builder.h"

#include <algorithm>

#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/planning/planning_support.h"

namespace floeline::iceberg::planning {
namespace {

using commit::FileChanges;
using commit::SnapshotBuilder;
using test::fails_with;
using testing::ElementsAre;
using testing::IsSupersetOf;

Value part(std::uint64_t number) { return static_cast<std::int64_t>(number); }

/// A table and its latest snapshot, with no catalog.
struct History {
  explicit History(int format_version, std::uint64_t seed = 1)
      : world(seed), metadata(two_column_metadata(format_version)) {}

  const Snapshot* commit(const FileChanges& changes, const Properties& summary = {},
                         const std::optional<commit::Rewrite>& rewrite = {}) {
    const Snapshot snapshot =
        SnapshotBuilder(world.context).build(table, head, metadata->schema(), changes, summary, rewrite);
    metadata->last_sequence_number = snapshot.sequence_number;
    metadata->next_row_id += snapshot.added_rows.value_or(0);
    return head = &metadata->snapshots.put(snapshot);
  }

  std::vector<LiveFile> plan(const Expression& filter = {}) {
    return plan_scan(world.context, table, head, metadata->schema(), filter);
  }
  std::vector<ManifestFile> manifests() { return read_manifest_list(world.context, table, head); }

  std::vector<ManifestEntry> entries() {
    std::vector<ManifestEntry> all;
    for (const ManifestFile& manifest : manifests()) {
      ManifestReader reader(world.context, table, manifest, {});
      while (const ManifestEntry* entry = reader.next()) {
        all.push_back(*entry);
      }
    }
    return all;
  }

  test::World world;
  std::shared_ptr<TableMetadata> metadata;
  Table table{"t", metadata, world.storage};
  const Snapshot* head = nullptr;
};

TEST(SnapshotBuilder, SummarisesAsJavaDoes) {
  History history(2);
  const DataFile a = data_file("a");
  const DataFile b = data_file("b", part(1));
  EXPECT_THAT(history.commit({.added = {a, b}}, {{"mine", "kept"}})->summary,
              IsSupersetOf(Properties{{"operation", "append"},
                                      {"mine", "kept"},
                                      {"added-data-files", "2"},
                                      {"added-records", "20"},
                                      {"added-files-size", "200"},
                                      {"changed-partition-count", "2"},
                                      {"total-delete-files", "0"}}));
  EXPECT_THAT(history.commit({.added = {position_deletes(a, "d")}})->summary,
              IsSupersetOf(Properties{{"operation", "delete"},
                                      {"added-position-delete-files", "1"},
                                      {"added-position-deletes", "1"},
                                      {"total-records", "20"},
                                      {"total-files-size", "210"}}));
  EXPECT_THAT(history.commit({.added = {data_file("c")}, .removed = {a}})->summary,
              IsSupersetOf(Properties{{"operation", "overwrite"},
                                      {"deleted-data-files", "1"},
                                      {"deleted-records", "10"},
                                      {"removed-delete-files", "1"},
                                      {"removed-files-size", "110"},
                                      {"total-data-files", "2"},
                                      {"total-position-deletes", "0"}}));

  const std::vector<ManifestFile> before = history.manifests();
  EXPECT_EQ(history.commit({})->operation(), "append");
  EXPECT_EQ(history.manifests(), before);
  Snapshot without_total = *history.head;
  without_total.summary.erase("total-records");
  history.head = &history.metadata->snapshots.put(without_total);
  EXPECT_FALSE(history.commit({})->summary.contains("total-records"));
}

TEST(SnapshotBuilder, ADeletedEntryBearsTheDeletingSnapshotThroughAMergeAndIsDroppedLater) {
  History history(2);
  history.metadata->properties["commit.manifest.min-count-to-merge"] = "2";
  const SnapshotId first = history.commit({.added = {data_file("a"), data_file("b")}})->id;
  const SnapshotId second = history.commit({.added = {data_file("c")}, .removed = {data_file("a")}})->id;
  using Entry = std::tuple<std::string, EntryStatus, SnapshotId, std::int64_t>;
  const auto entries = [&] {
    std::vector<Entry> all;
    for (const ManifestEntry& entry : history.entries()) {
      all.emplace_back(entry.file.path, entry.status, entry.snapshot_id, entry.file.data_sequence_number);
    }
    return all;
  };
  EXPECT_EQ(history.manifests().size(), 1);
  EXPECT_THAT(entries(),
              ElementsAre(Entry("c", EntryStatus::Added, second, 2), Entry("a", EntryStatus::Deleted, second, 1),
                          Entry("b", EntryStatus::Existing, first, 1)));
  const SnapshotId third = history.commit({.added = {data_file("d")}})->id;
  EXPECT_THAT(entries(),
              ElementsAre(Entry("d", EntryStatus::Added, third, 3), Entry("c", EntryStatus::Existing, second, 2),
                          Entry("b", EntryStatus::Existing, first, 1)));
}

TEST(SnapshotBuilder, MergesOnceEnoughManifestsHaveGathered) {
  History history(2);
  history.metadata->properties["commit.manifest.min-count-to-merge"] = "3";
  std::vector<std::size_t> counts;
  for (int i = 0; i < 7; ++i) {
    history.metadata->properties["commit.manifest-merge.enabled"] = i < 4 ? "true" : "false";
    history.commit({.added = {data_file(std::to_string(i))}});
    counts.push_back(history.manifests().size());
  }
  EXPECT_THAT(counts, ElementsAre(1, 2, 1, 2, 3, 4, 5));
}

TEST(SnapshotBuilder, ARetryReusesItsManifestsUnderNewNumbers) {
  History history(3);
  SnapshotBuilder builder(history.world.context);
  const FileChanges changes{.added = {data_file("mine")}};
  const Snapshot lost = builder.build(history.table, nullptr, history.metadata->schema(), changes, {});
  history.commit({.added = {data_file("theirs")}});
  const std::size_t files_before = history.world.storage->locations().size();
  const Snapshot retried = builder.build(history.table, history.head, history.metadata->schema(), changes, {});
  EXPECT_EQ(history.world.storage->locations().size(), files_before + 1);
  EXPECT_EQ(retried.id, lost.id);
  history.head = &retried;
  const ManifestEntry entry = history.entries().at(0);
  EXPECT_EQ(std::tuple(entry.file.path, entry.snapshot_id, entry.file.data_sequence_number, entry.file.first_row_id),
            std::tuple("mine", retried.id, 2, 10));

  // As when it was staged on a branch and then abandoned.
  history.metadata->snapshots.put(retried);
  const Snapshot restaged = builder.build(history.table, nullptr, history.metadata->schema(), changes, {});
  EXPECT_NE(restaged.id, retried.id);
  history.head = &restaged;
  EXPECT_EQ(history.entries().at(0).snapshot_id, restaged.id);
  EXPECT_NE(builder.build(history.table, nullptr, history.metadata->schema(), {{data_file("other")}}, {}).id,
            restaged.id);
}

TEST(SnapshotBuilder, ADataFileKeepsOneDeletionVectorOverThreeRounds) {
  History history(3);
  const DataFile a = data_file("a");
  const DataFile b = data_file("b");
  history.commit({.added = {a, b, deletion_vector(a, "v0", 4), deletion_vector(b, "v0", 40)}});
  for (const std::string path : {"v1", "v2", "v3"}) {
    EXPECT_TRUE(
        fails_with(ErrorKind::Internal, "given another", [&] { history.commit({{deletion_vector(a, path)}}); }));
    history.commit({.added = {deletion_vector(a, path)}, .removed = {*history.plan().at(0).deletes.at(0)}});
    EXPECT_EQ(state_of(history.plan()), (State{{"a", {path + "#4"}}, {"b", {"v0#40"}}}));
    EXPECT_THAT(history.head->summary, IsSupersetOf(Properties{{"removed-dvs", "1"}, {"total-delete-files", "2"}}));
  }
  EXPECT_TRUE(
      fails_with(ErrorKind::Transient, "v1#4", [&] { history.commit({.removed = {deletion_vector(a, "v1")}}); }));
}

TEST(SnapshotBuilder, WorkOnOnePartitionOpensNoOtherPartitionsManifests) {
  History history(3);
  for (std::uint64_t i = 0; i < 5; ++i) {
    const DataFile file = data_file(fmt::format("f{}", i), part(i));
    history.commit(
        {.added = {file, data_file(fmt::format("g{}", i), part(i)), deletion_vector(file, file.path + "v")}});
  }
  for (const ManifestFile& manifest : history.manifests()) {
    if (manifest.sequence_number != 3) {
      history.world.storage->remove(manifest.path);
    }
  }
  const Snapshot* before = history.head;
  const DataFile g2 = data_file("g2", part(2));
  history.commit({.added = {deletion_vector(g2, "new")}});
  history.commit({.added = {data_file("h", part(4))}, .removed = {data_file("f2", part(2))}});
  EXPECT_EQ(state_of(history.plan({Expression::Op::Eq, kPartColumn, part(2)})), (State{{"g2", {"new#4"}}}));

  const Snapshot* middle = history.metadata->snapshot(history.head->parent_id);
  EXPECT_THAT(changes_of(plan_changes(history.world.context, history.table, before, middle)),
              ElementsAre(Change("g2", Names{}, Names{"new#4"})));
  before = history.head;
  history.commit({.added = {data_file("i", part(0))}});
  EXPECT_THAT(changes_of(plan_changes(history.world.context, history.table, before, history.head)),
              ElementsAre(Change("i", std::nullopt, Names{})));
}

/// The rules of the format over plain lists.
struct Model {
  struct File {
    DataFile file;
    /// For data files and equality deletes.
    std::int64_t min_id = 0;
    std::int64_t max_id = 0;
  };

  static bool applies(const File& deletes, const File& data) {
    const std::int64_t age = deletes.file.data_sequence_number - data.file.data_sequence_number;
    const bool is_beside = deletes.file.spec_id == data.file.spec_id && deletes.file.partition == data.file.partition;
    if (deletes.file.content == FileContent::EqualityDeletes) {
      return age > 0 && (is_beside || deletes.file.spec_id == kUnpartitioned) && deletes.min_id <= data.max_id &&
             data.min_id <= deletes.max_id;
    }
    return age >= 0 && is_beside && deletes.file.sole_data_file().value_or(data.file.path) == data.file.path;
  }

  [[nodiscard]] State state() const {
    State state;
    for (const File& data : data_files) {
      const auto is_own_vector = [&](const File& other) {
        return other.file.is_deletion_vector() && applies(other, data);
      };
      const bool has_vector = std::ranges::any_of(delete_files, is_own_vector);
      Names& names = state[data.file.path];
      for (const File& deletes : delete_files) {
        const bool is_absorbed =
            has_vector && deletes.file.content == FileContent::PositionDeletes && !is_own_vector(deletes);
        if (applies(deletes, data) && !is_absorbed) {
          names.insert(deletes.file.identity());
        }
      }
    }
    return state;
  }

  std::vector<File> data_files;
  std::vector<File> delete_files;
};

class RandomHistory {
 public:
  explicit RandomHistory(std::uint64_t seed) : history_(2 + static_cast<int>(seed % 2), seed), random_(seed + 1000) {
    history_.metadata->properties = {{"commit.manifest.min-count-to-merge", std::to_string(2 + random_.below(6))},
                                     {"commit.manifest.target-size-bytes", seed % 3 == 0 ? "1" : "16000"}};
  }

  void step() {
    if (random_.below(25) == 0) {
      history_.metadata->format_version = 3;
    }
    changes_ = {};
    const bool is_replace = random_.below(6) == 0;
    // Removals come first, so that no commit removes what it adds.
    remove_some();
    add_some_deletes();
    for (std::uint64_t n = random_.below(4); n > 0; --n) {
      add(data_file(fresh_name(), random_partition()), model_.data_files);
    }
    snapshots_.push_back(history_.commit(changes_, {}, is_replace ? std::optional(commit::Rewrite{}) : std::nullopt));
    states_.push_back(model_.state());
  }

  void check_scan() {
    const std::vector<LiveFile> files = history_.plan();
    ASSERT_EQ(state_of(files), states_.back());
    EXPECT_EQ(history_.head->summary.at("total-records"), std::to_string(10 * files.size()));
    EXPECT_EQ(history_.head->summary.at("total-delete-files"), std::to_string(model_.delete_files.size()));
    check_row_ids(files);

    const auto id = static_cast<std::int64_t>(random_.below(100));
    const Value wanted = part(random_.below(3));
    State expected;
    for (const Model::File& data : model_.data_files) {
      if (data.max_id >= id && (data.file.spec_id == kUnpartitioned || data.file.partition[0] == wanted)) {
        expected.insert(*states_.back().find(data.file.path));
      }
    }
    EXPECT_EQ(state_of(history_.plan(Expression::all_of(
                  {{Expression::Op::GtEq, kIdColumn, id}, {Expression::Op::Eq, kPartColumn, wanted}}))),
              expected);
  }

  void check_changes() {
    const std::size_t last = snapshots_.size() - 1;
    const std::size_t first = random_.below(2) == 0 ? last - 1 : random_.below(last + 1);
    std::multiset<Change> expected;
    std::size_t start = first;
    for (std::size_t i = first + 1; i <= last + 1 && first > 0; ++i) {
      if (i > last || snapshots_[i]->operation() == "replace") {
        expected.merge(difference(states_[start], states_[i - 1]));
        start = i;
      }
    }
    EXPECT_EQ(changes(first, last), first > 0 ? expected : difference({}, states_[last]));
    // As after a rollback.
    EXPECT_EQ(changes(last, first), difference(states_[last], states_[first]));
  }

 private:
  std::multiset<Change> changes(std::size_t from, std::size_t to) {
    return changes_of(plan_changes(history_.world.context, history_.table, snapshots_[from], snapshots_[to]));
  }

  /// Once given, a file's row ids never change and are never given again.
  void check_row_ids(const std::vector<LiveFile>& files) {
    for (const LiveFile& live : files) {
      ASSERT_EQ(live.file.first_row_id.has_value(), history_.metadata->format_version == 3);
      if (!live.file.first_row_id) {
        continue;
      }
      const auto [known, is_new] = row_ids_.emplace(live.file.path, *live.file.first_row_id);
      EXPECT_EQ(known->second, live.file.first_row_id);
      if (is_new) {
        EXPECT_GE(known->second, history_.head->first_row_id);
        EXPECT_LE(known->second + 10, history_.metadata->next_row_id);
        EXPECT_TRUE(known->second % 10 == 0 && used_row_ids_.insert(known->second).second);
      }
    }
  }

  std::string fresh_name() { return fmt::format("f{}", ++names_); }

  std::optional<Value> random_partition() {
    const std::uint64_t choice = random_.below(5);
    return choice == 4 ? std::nullopt : std::optional(choice == 3 ? Value() : part(choice));
  }

  void add(DataFile file, std::vector<Model::File>& files) {
    const auto min_id = static_cast<std::int64_t>(random_.below(100));
    const auto max_id = min_id + static_cast<std::int64_t>(random_.below(40));
    if (file.content != FileContent::PositionDeletes) {
      file.stats = {id_stats(min_id, max_id)};
    }
    changes_.added.push_back(file);
    file.data_sequence_number = history_.metadata->last_sequence_number + 1;
    files.push_back({std::move(file), min_id, max_id});
  }

  void remove_deletes_if(bool are_listed, const std::function<bool(const DataFile&)>& condition) {
    std::erase_if(model_.delete_files, [&](const Model::File& deletes) {
      const bool is_removed = condition(deletes.file);
      if (is_removed && are_listed) {
        changes_.removed.push_back(deletes.file);
      }
      return is_removed;
    });
  }

  void remove_some() {
    std::erase_if(model_.data_files, [&](const Model::File& data) {
      if (random_.below(15) != 0) {
        return false;
      }
      changes_.removed.push_back(data.file);
      remove_deletes_if(random_.below(2) == 0,
                        [&](const DataFile& file) { return file.sole_data_file() == data.file.path; });
      return true;
    });
    remove_deletes_if(true, [&](const DataFile&) { return random_.below(25) == 0; });
  }

  void add_some_deletes() {
    const std::string puffin = fresh_name();
    for (const Model::File& data : model_.data_files) {
      if (random_.below(12) != 0) {
        continue;
      }
      if (history_.metadata->format_version == 3) {
        remove_deletes_if(true, [&](const DataFile& file) { return file.sole_data_file() == data.file.path; });
        add(deletion_vector(data.file, puffin, ++names_), model_.delete_files);
      } else if (random_.below(3) == 0) {
        add(deletes_beside(data.file, fresh_name(), FileContent::PositionDeletes), model_.delete_files);
      } else {
        add(position_deletes(data.file, fresh_name()), model_.delete_files);
      }
    }
    if (random_.below(4) == 0) {
      const DataFile beside = data_file("", random_partition());
      add(deletes_beside(beside, fresh_name(), FileContent::EqualityDeletes), model_.delete_files);
    }
  }

  History history_;
  SeededRandom random_;
  Model model_;
  FileChanges changes_;
  int names_ = 0;
  std::vector<const Snapshot*> snapshots_ = {nullptr};
  std::vector<State> states_ = {State()};
  std::map<std::string, std::int64_t> row_ids_;
  std::set<std::int64_t> used_row_ids_;
};

TEST(SnapshotBuilder, RandomHistoriesPlanAsAPlainModelSays) {
  for (std::uint64_t seed = 1; seed <= 6; ++seed) {
    RandomHistory history(seed);
    for (int step = 0; step < 30 && !HasFailure(); ++step) {
      SCOPED_TRACE(fmt::format("seed {}, step {}", seed, step));
      history.step();
      history.check_scan();
      history.check_changes();
    }
  }
}

using BuildingOnTheCorpus = CorpusTest;

TEST_F(BuildingOnTheCorpus, RemovingAFileAndMergingTheRestKeepsEveryOtherFileAsItWas) {
  for (const Json& entry : index()) {
    const test::TempFolder folder;
    History history(3);
    const Table original = open(entry);
    SCOPED_TRACE(original.name);
    *history.metadata = *original.metadata;
    history.metadata->format_version = 3;
    history.metadata->properties = {{"write.metadata.path", folder / "metadata"},
                                    {"commit.manifest.min-count-to-merge", "2"}};
    history.table.storage = original.storage;
    history.head = history.metadata->head();
    std::vector<LiveFile> before = history.plan();
    if (before.empty()) {
      continue;
    }
    history.commit({.removed = {before.back().file}});
    before.pop_back();

    const std::vector<LiveFile> after = history.plan();
    ASSERT_EQ(state_of(after), state_of(before));
    for (LiveFile& old : before) {
      const DataFile& file =
          std::ranges::find(after, old.file.path, [](const LiveFile& live) { return live.file.path; })->file;
      old.file.first_row_id = old.file.first_row_id.value_or(file.first_row_id.value());
      EXPECT_EQ(file, old.file);
    }
  }
}

}  // namespace
}  // namespace floeline::iceberg::planning
