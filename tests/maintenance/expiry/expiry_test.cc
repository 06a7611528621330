#include <algorithm>

#include "catalog/wrapped_catalog.h"
#include "maintenance/doctor/doctor.h"
#include "maintenance/upkeep_support.h"

namespace floeline::maintenance::upkeep {
namespace {

using catalog::CommitResult;
using iceberg::SetRef;
using testing::Contains;
using testing::ElementsAre;
using testing::IsSupersetOf;
using testing::Not;

constexpr const char* kStagingBranch = "floeline-my-pipeline-0123456789abcdef";

std::set<SnapshotId> snapshot_ids(Lake& lake) {
  const iceberg::Table table = lake.table();
  std::set<SnapshotId> ids;
  std::ranges::for_each(table.metadata->snapshots, [&](const auto& snapshot) { ids.insert(snapshot.id); });
  return ids;
}

iceberg::Properties state_with(const std::string& ledger, std::optional<SnapshotId> mirrored = {}) {
  const commit::TableState state{
      .pipelines = {
          {"p", {.run_id = "r", .offsets = {{"s", commit::Offset{fmt::format(R"({{"ledger":"{}"}})", ledger)}}}}}}};
  return {{commit::kStateKey, commit::serialize_state(state, mirrored)}};
}

/// The specification's rules, snapshot by snapshot, for a table on which time runs forwards.
std::set<SnapshotId> kept_by_the_rules(const iceberg::TableMetadata& metadata, std::int64_t now_ms,
                                       std::int64_t age_ms) {
  std::set<SnapshotId> kept;
  for (const iceberg::Snapshot& snapshot : metadata.snapshots) {
    const std::int64_t age = now_ms - snapshot.timestamp_ms;
    bool is_on_a_branch = false;
    for (const auto& [name, ref] : metadata.refs) {
      if (name != "main" && now_ms - metadata.head(name)->timestamp_ms > ref.max_ref_age_ms.value_or(INT64_MAX)) {
        continue;
      }
      const auto line = metadata.ancestry(metadata.head(name));
      const auto depth = std::ranges::find(line, &snapshot) - line.begin();
      const bool is_in_line = !ref.is_tag && depth < std::ssize(line);
      is_on_a_branch |= is_in_line;
      if (depth == 0 || (is_in_line && (depth < ref.min_snapshots_to_keep.value_or(1) ||
                                        age < ref.max_snapshot_age_ms.value_or(age_ms)))) {
        kept.insert(snapshot.id);
      }
    }
    if (!is_on_a_branch && age < age_ms) {
      kept.insert(snapshot.id);
    }
  }
  return kept;
}

void change_history_at_random(Lake& lake) {
  Random& random = lake.world.random;
  // Half an hour off the whole hours that pass, so that no age is on the edge.
  const auto some_age = [&]() -> std::optional<std::int64_t> {
    return random.below(2) == 0 ? std::nullopt
                                : std::optional<std::int64_t>((random.below(12) * kHourMs) + (kHourMs / 2));
  };
  const std::set<SnapshotId> ids = snapshot_ids(lake);
  const SnapshotId some_snapshot = *std::next(ids.begin(), static_cast<int>(random.below(ids.size())));
  const std::string number = std::to_string(random.below(2));
  switch (random.below(8)) {
    case 0:
      return lake.update(
          {SetRef{"tag" + number, {.snapshot_id = some_snapshot, .is_tag = true, .max_ref_age_ms = some_age()}}});
    case 1:
      return lake.update({SetRef{"branch" + number,
                                 {.snapshot_id = some_snapshot,
                                  .min_snapshots_to_keep = 1 + random.below(3),
                                  .max_snapshot_age_ms = some_age(),
                                  .max_ref_age_ms = some_age()}}});
    case 2:
      return lake.update({SetRef{"main", {some_snapshot}}});
    case 3:
      lake.overwrite(random.below(2) == 0 ? "main" : "branch" + number);
      return;
    case 4:
      lake.run({.steps = {Step::Manifests}});
      return;
    default:
      iceberg::FileChanges changes{.added = {lake.new_file(static_cast<std::int64_t>(random.below(3)))}};
      if (const iceberg::LiveFile live = lake.plan().front(); live.deletes.empty()) {
        changes.added.push_back(lake.new_deletes(live.file));
      }
      lake.commit(changes);
  }
}

TEST(Expiry, RandomHistoriesKeepWhatTheRulesSayAndExactlyTheirFiles) {
  constexpr std::int64_t kAgeMs = (3 * kHourMs) + (kHourMs / 2);
  std::int64_t deleted = 0;
  for (std::uint64_t seed = 0; seed < 16 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Lake lake({}, 2 + static_cast<int>(seed % 2), seed);
    lake.overwrite();
    for (int round = 0; round < 4; ++round) {
      for (int step = 0; step < 7; ++step) {
        change_history_at_random(lake);
        lake.wait(kHourMs);
      }
      const auto expected = kept_by_the_rules(*lake.table().metadata, lake.world.clock.now_ms(), kAgeMs);
      const auto before = lake.world.storage->locations();
      const auto files_before = std::ssize(lake.stored());
      const ExpiryResult planned =
          *lake.run({.steps = {Step::Expire}, .expire_older_than_ms = kAgeMs, .is_dry_run = true}).expiry;
      EXPECT_EQ(lake.world.storage->locations(), before);

      const ExpiryResult done = lake.expire(kAgeMs);
      EXPECT_EQ(snapshot_ids(lake), expected);
      EXPECT_EQ(lake.stored(), lake.reached());
      EXPECT_EQ(done.content_files + done.snapshot_files, files_before - std::ssize(lake.stored()));
      EXPECT_EQ(std::tie(planned.snapshots, planned.refs, planned.content_files, planned.snapshot_files),
                std::tie(done.snapshots, done.refs, done.content_files, done.snapshot_files));
      deleted += done.content_files;
    }
  }
  EXPECT_GT(deleted, 50);
}

TEST(Expiry, RemovingARefDeletesOnlyWhatNoKeptSnapshotReaches) {
  Lake lake;
  const DataFile shared = lake.new_file();
  const DataFile own = lake.new_file();
  lake.overwrite();
  const SnapshotId tip = lake.commit({.added = {shared, own}}, "audit");
  lake.update({SetRef{"audit", {.snapshot_id = tip, .max_ref_age_ms = kHourMs}}});
  lake.commit({.added = {shared}});
  lake.wait(6 * kDayMs);

  EXPECT_THAT(lake.expire(std::nullopt).refs, ElementsAre("audit"));
  EXPECT_THAT(lake.stored(), testing::AllOf(Contains(shared.path), Not(Contains(own.path))));
  EXPECT_EQ(lake.stored(), lake.reached());
}

TEST(Expiry, WhateverHappensAtAnyMomentNoKeptFileIsLost) {
  using Rival = std::function<void(Lake&, SnapshotId old)>;
  const auto point_at_old = [](const char* name, bool is_tag) -> Rival {
    return [=](Lake& lake, SnapshotId old) {
      if (snapshot_ids(lake).contains(old)) {
        lake.update({SetRef{name, {.snapshot_id = old, .is_tag = is_tag}}});
        lake.update({iceberg::SetProperties{{{"wanted", name}}}});
      }
    };
  };
  const std::vector<Rival> rivals = {point_at_old("main", false), point_at_old("pin", true),
                                     [](Lake& lake, SnapshotId) { lake.overwrite(); },
                                     [](Lake& lake, SnapshotId) {
                                       lake.overwrite();
                                       lake.expire();
                                     },
                                     [](Lake&, SnapshotId) { throw Error(ErrorKind::Transient, "crash"); }};
  for (std::size_t rival = 0; rival < rivals.size(); ++rival) {
    for (int moment = 1; !HasFailure(); ++moment) {
      SCOPED_TRACE(fmt::format("rival {} at {}", rival, moment));
      Lake lake;
      lake.overwrite();
      const SnapshotId old = lake.head();
      lake.overwrite();
      lake.overwrite();
      Subject subject{.catalog = lake.catalog.get(), .name = lake.name, .table = lake.table()};
      lake.interrupt_at("", moment, [&] { rivals[rival](lake, old); });
      const auto result = maintain(lake.world.context, subject, {.steps = {Step::Expire}, .expire_older_than_ms = 0});
      lake.faults = {};
      if (!lake.was_interrupted) {
        EXPECT_GT(moment, 10);
        break;
      }
      EXPECT_EQ(result.error.has_value(), rival + 1 == rivals.size());
      EXPECT_THAT(lake.stored(), IsSupersetOf(lake.reached()));
      if (const std::string wanted = lake.table().metadata->property("wanted", ""); !wanted.empty()) {
        EXPECT_EQ(commit::id_of(lake.table().metadata->head(wanted)), old);
      }
      lake.wait(4 * kDayMs);
      lake.run({.steps = {Step::Expire, Step::Orphans}, .expire_older_than_ms = 0});
      EXPECT_EQ(lake.stored(), lake.reached());
    }
  }
}

TEST(Expiry, ACommitThatLandsWithoutAReplyIsFoundAndOneThatNeverLandsDeletesNothing) {
  for (const bool lands : {true, false}) {
    Lake lake;
    lake.overwrite();
    lake.overwrite();
    const Names before = lake.stored();
    lake.faults.commit = [&](const auto& make) {
      if (lands) {
        make();
      }
      return CommitResult{.outcome = CommitResult::Outcome::Unknown, .reason = "503"};
    };
    const MaintenanceResult result = lake.attempt({.steps = {Step::Expire}, .expire_older_than_ms = 0});
    EXPECT_EQ(result.outcome(), lands ? "maintained" : "failed");
    EXPECT_EQ(lake.stored(), lake.reached());
    EXPECT_EQ(lake.stored() == before, !lands);
  }
}

TEST(Expiry, ACommitThatLandsAfterWeLookedHarmsNothing) {
  Lake lake;
  lake.overwrite();
  lake.overwrite();
  std::function<CommitResult()> late;
  lake.faults.commit = [&](const auto& make) {
    if (!late) {
      late = make;
      return CommitResult{.outcome = CommitResult::Outcome::Unknown, .reason = "timeout"};
    }
    late();
    return make();
  };
  EXPECT_EQ(lake.expire().content_files, 1);
  EXPECT_EQ(lake.stored(), lake.reached());
}

TEST(Expiry, MainKeepsThePipelinesStatesAndTheirLedger) {
  for (const bool only_in_mirror : {false, true}) {
    Lake lake;
    const std::string old_ledger = lake.put("_floeline/files-1.txt");
    const std::string ledger = lake.put("_floeline/files-2.txt");
    lake.overwrite("main", state_with(old_ledger));
    lake.overwrite("main", state_with(ledger));
    const SnapshotId holder = lake.head();
    lake.update({iceberg::SetProperties{state_with(ledger, holder)}});
    lake.overwrite();
    lake.overwrite();
    if (only_in_mirror) {
      lake.update({iceberg::RemoveSnapshots{{holder}}});
    }
    const auto state = [&] {
      const iceberg::Table table = lake.table();
      return commit::serialize_state(commit::read_state(*table.metadata, table.metadata->head()));
    };
    const std::string before = state();
    ASSERT_THAT(before, testing::AllOf(testing::HasSubstr("run-id"), testing::Not(testing::HasSubstr("doubtful"))));
    const auto planned = lake.run({.steps = {Step::Expire}, .expire_older_than_ms = 0, .is_dry_run = true}).expiry;

    EXPECT_EQ(lake.expire().snapshots, planned->snapshots);
    EXPECT_EQ(state(), before);
    EXPECT_EQ(snapshot_ids(lake).size(), 1);
    EXPECT_THAT(lake.stored(), testing::AllOf(Contains(ledger), Not(Contains(old_ledger))));
  }
}

TEST(Expiry, AStagingBranchGoesByTheAgeLimitButNeverWithinThreeDays) {
  Lake lake;
  lake.overwrite();
  const std::string ledger = lake.put("_floeline/files-1.txt");
  lake.overwrite(kStagingBranch, state_with(ledger));
  lake.overwrite("floeline-by-hand");
  lake.wait(kOrphanAgeMs - kHourMs);
  EXPECT_EQ(lake.expire().snapshots, 0);
  lake.wait(2 * kHourMs);
  EXPECT_EQ(lake.expire(std::nullopt).snapshots, 0);
  EXPECT_TRUE(lake.stored().contains(ledger));

  EXPECT_THAT(lake.expire().refs, ElementsAre(kStagingBranch));
  EXPECT_EQ(lake.stored(), lake.reached());
}

TEST(Expiry, SparesFilesOutsideTheTableAndThoseKeptUnderAnotherSpelling) {
  Lake lake;
  DataFile lent = lake.new_file();
  lent.path = std::string(Lake::kFolder) + "/../imports/lent.parquet";
  lake.world.storage->write(lent.path, "rows");
  const DataFile file = lake.new_file();
  DataFile respelt = file;
  respelt.path.replace(0, std::string_view("s3://bucket").size(), "s3a://alias");
  lake.commit({.added = {lent, file}});
  lake.commit({.added = {respelt}, .removed = {lent, file}});

  EXPECT_EQ(lake.expire().foreign_files, 1);
  EXPECT_THAT(lake.stored(), IsSupersetOf({lent.path, file.path}));
}

TEST(Expiry, RemovesMetadataFilesThatLeftTheLogUnlessTheTableKeepsThem) {
  for (const bool keeps : {false, true}) {
    Lake lake({{"write.metadata.previous-versions-max", "3"}});
    if (keeps) {
      lake.update({iceberg::SetProperties{{{"write.metadata.delete-after-commit.enabled", "false"}}}});
    }
    for (const int expected : {8, 11}) {
      for (int i = 0; i < 11; ++i) {
        lake.overwrite();
      }
      EXPECT_EQ(lake.expire(kDayMs).metadata_files, keeps ? 0 : expected);
    }
    EXPECT_EQ(lake.world.storage->locations().size() - lake.stored().size(), keeps ? 24 : 4);
  }
}

TEST(Expiry, DeletesNothingWhenGarbageCollectionIsOff) {
  Lake lake(iceberg::Properties{{"gc.enabled", "false"}});
  lake.overwrite();
  lake.overwrite();
  lake.put("data/orphan");
  lake.wait(30 * kDayMs);
  const auto before = lake.world.storage->locations();
  EXPECT_EQ(lake.run({.steps = {Step::Expire, Step::Orphans}}).skipped.size(), 2);
  EXPECT_EQ(lake.world.storage->locations(), before);
}

class ManagedCatalog final : public catalog::WrappedCatalog {
 public:
  using WrappedCatalog::WrappedCatalog;

  [[nodiscard]] bool commits_several_tables() const override { return false; }
  [[nodiscard]] catalog::Abilities abilities(const catalog::TableName& /*name*/) const override {
    return {.is_managed = true, .has_refs = false};
  }
};

TEST(Maintain, LeavesToAServiceWhatItManages) {
  Lake lake;
  lake.commit({.added = {lake.new_file()}});
  lake.commit({.added = {lake.new_file()}});
  lake.catalog = std::make_shared<ManagedCatalog>(lake.catalog);
  lake.faults.at = [](std::string_view moment) { EXPECT_TRUE(moment != "list" && moment != "remove"); };

  const MaintenanceResult result = lake.run({.expire_older_than_ms = 0});
  EXPECT_THAT(result.skipped,
              ElementsAre(testing::Key(Step::Compact), testing::Key(Step::Expire), testing::Key(Step::Orphans)));
  EXPECT_EQ(result.manifests->manifests_added, 1);

  lake.update({SetRef{"release", {.snapshot_id = lake.head(), .is_tag = true}}});
  const Diagnosis diagnosis = diagnose(lake.world.context, lake.table(), {.is_managed = true});
  EXPECT_THAT(diagnosis.findings, Contains(testing::Field(&Finding::problem, testing::HasSubstr("'release'"))));
  EXPECT_THAT(diagnosis.findings, testing::Each(testing::Field(&Finding::flags, "")));
}

TEST(Commit, ARetryOnABranchStillTakesMainAsItsParent) {
  Lake lake;
  lake.commit({.added = {lake.new_file()}});
  const DataFile ours = lake.new_file();
  commit::Participant participant{
      .catalog = lake.catalog.get(),
      .name = lake.name,
      .table = lake.table(),
      .schema = lake.table().metadata->schema(),
      .propose = [&](const iceberg::Table&) { return commit::Proposal{.files = {.added = {ours}}}; }};
  SnapshotId rival = 0;
  // By the second commit the branch exists, and main then moves away from under it.
  lake.interrupt_at("commit", 1, [&] { rival = lake.commit({.added = {lake.new_file()}}); });

  ASSERT_TRUE(commit::publish(lake.world.context, {.pipeline = "p", .id = "0123456789abcdef"}, {&participant, 1}));
  EXPECT_EQ(lake.table().metadata->head()->parent_id, rival);
  EXPECT_EQ(lake.plan().size(), 3);
}

}  // namespace
}  // namespace floeline::maintenance::upkeep
