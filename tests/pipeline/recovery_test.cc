// Whole runs of the production code, with something going wrong at each call to storage or the catalog in turn.

#include "pipeline/lakehouse.h"

namespace floeline::pipeline {
namespace {

using testing::ElementsAre;

/// Runs `scenario` on a fresh lakehouse for call 0, 1, 2 and so on, until the run has fewer calls. The scenario is
/// given a test that is true at that call alone.
void for_each_call(const Variant& variant,
                   const std::function<void(Lakehouse&, const std::function<bool()>& is_now)>& scenario) {
  int chosen = 0;
  for (bool reached = true; reached && !testing::Test::HasFailure(); ++chosen) {
    SCOPED_TRACE(fmt::format("at call {}", chosen));
    Lakehouse lakehouse(variant);
    int calls = 0;
    scenario(lakehouse, [&] { return calls++ == chosen; });
    reached = calls > chosen;
  }
  EXPECT_GT(chosen, 3);
}

class Recovery : public testing::TestWithParam<Variant> {};

INSTANTIATE_TEST_SUITE_P(Modes, Recovery,
                         testing::Values(Variant{"sync", 2}, Variant{"upsert", 3}, Variant{"append", 2}),
                         [](const auto& each) { return each.param.mode; });

class Crash : public testing::TestWithParam<std::tuple<std::string, int>> {};

INSTANTIATE_TEST_SUITE_P(ModesAndVersions, Crash,
                         testing::Combine(testing::Values("sync", "upsert", "append"), testing::Values(2, 3)));

TEST_P(Crash, AtAnyCallIsMendedByRunningAgain) {
  for_each_call(std::make_from_tuple<Variant>(GetParam()), [](Lakehouse& lake, const auto& is_now) {
    // Early crashes leave nothing recorded, and later ones more and more.
    lake.world.context.tuning.checkpoint_after_ms = 0;
    lake.run_until([&](std::string_view) { return is_now(); });
    EXPECT_EQ(lake.rows("out.a"), lake.rows("out.b")) << "both targets move in one commit";
    EXPECT_FALSE(lake.run_once().error);
    lake.expect_published_once();
  });
}

TEST_P(Recovery, WithoutAnAtomicCommitEachTargetGoesFromItsOwnOffsets) {
  for_each_call(GetParam(), [](Lakehouse& lake, const auto& is_now) {
    lake.catalog->is_atomic = false;
    lake.faults.at = [&](std::string_view moment) {
      if (moment == "commit" && is_now()) {
        throw Error(ErrorKind::Transient, "crashed");
      }
    };
    lake.run_once();
    lake.faults = {};
    EXPECT_FALSE(lake.run_once().error);
    lake.expect_published_once();
  });
}

TEST_P(Recovery, ACommitWhoseReplyIsLostCountsOnce) {
  for_each_call(GetParam(), [](Lakehouse& lake, const auto& is_now) {
    lake.faults.commit = [&](const auto& make) {
      const CommitResult result = make();
      return is_now() ? CommitResult{.outcome = CommitResult::Outcome::Unknown, .reason = "lost"} : result;
    };
    EXPECT_EQ(lake.run_once().outcome(), "published");
    lake.expect_published_once();
  });
}

TEST_P(Recovery, ACommitThatLandsAfterWeLookedCountsOnce) {
  for_each_call(GetParam(), [](Lakehouse& lake, const auto& is_now) {
    std::function<CommitResult()> in_flight;
    lake.faults.commit = [&](const auto& make) {
      if (in_flight) {
        std::exchange(in_flight, nullptr)();
      } else if (is_now()) {
        in_flight = make;
        return CommitResult{.outcome = CommitResult::Outcome::Unknown, .reason = "timed out"};
      }
      return make();
    };
    EXPECT_EQ(lake.run_once().outcome(), "published");
    lake.expect_published_once();
  });
}

TEST_P(Recovery, OfTwoRunsAtOnceExactlyOnePublishes) {
  for_each_call(GetParam(), [](Lakehouse& lake, const auto& is_now) {
    int published = 0;
    lake.faults.at = [&, is_inside = false](std::string_view moment) mutable {
      if (!is_inside && moment == "commit" && is_now()) {
        is_inside = true;
        published += lake.run_once().outcome() == "published" ? 1 : 0;
      }
    };
    const RunResult result = lake.run_once();
    ASSERT_FALSE(result.error) << result.error->message();
    EXPECT_EQ(published + (result.outcome() == "published" ? 1 : 0), 1);
    lake.expect_published_once();
  });
}

TEST_P(Recovery, AnotherWritersCommitStaysInHistoryAndIsAudited) {
  for_each_call(GetParam(), [](Lakehouse& lake, const auto& is_now) {
    std::optional<iceberg::SnapshotId> foreign;
    lake.faults.at = [&, is_inside = false](std::string_view moment) mutable {
      if (!is_inside && moment == "commit" && is_now()) {
        is_inside = true;
        lake.load_into("out.a", "id,v\n9,5000\n");
        foreign = lake.table("out.a").metadata->head()->id;
      }
    };
    const RunResult result = lake.run_once();
    lake.faults = {};
    const iceberg::Table table = lake.table("out.a");
    if (foreign) {
      // Either the run published first, or it saw the foreign row and refused to publish on top of it.
      EXPECT_EQ(table.metadata->head()->id, *foreign);
      EXPECT_EQ(result.outcome(),
                table.metadata->ancestry(table.metadata->head()).size() == 3 ? "published" : "audit_failed");
    }
    if (GetParam().mode == "sync") {
      EXPECT_FALSE(lake.run_once().error);
      EXPECT_EQ(lake.rows("out.a"), lake.expected());
    }
  });
}

TEST(Rebase, MergesTheSameRowsIntoTheNewMainAndLeavesASyncTargetToBeRepaired) {
  Lakehouse lake({"sync", 3});
  lake.faults.at = [&, commits = 0](std::string_view moment) mutable {
    // After both targets are staged.
    if (moment == "commit" && ++commits == 3) {
      lake.load_into("out.a", "id,v\n2,7\n9,9\n");
    }
  };
  EXPECT_EQ(lake.run_once().outcome(), "published");
  lake.faults = {};
  EXPECT_THAT(lake.rows("out.a"), ElementsAre("id = 2, v = 50", "id = 3, v = 30", "id = 9, v = 9"));
  const iceberg::Table table = lake.table("out.a");
  EXPECT_EQ(table.metadata->snapshots.size(), 3) << "the abandoned snapshot is gone, and the foreign one is not";
  EXPECT_EQ(table.metadata->refs.size(), 1);

  EXPECT_TRUE(lake.run_once().targets[0].recompute_reason);
  EXPECT_EQ(lake.rows("out.a"), lake.expected());
}

TEST(Rebase, DoesNotTrustTheMirrorOverARollback) {
  Lakehouse lake({"append", 2});
  lake.pipeline.targets.resize(1);
  const iceberg::SnapshotId first = lake.table("out.a").metadata->head()->id;
  const iceberg::SnapshotId stateless = lake.commit_nothing("out.a");
  lake.run_once();
  lake.update("out.a", {iceberg::RemoveSnapshots{{first}}});
  lake.load_into("raw.s", "id,v\n4,4\n");
  lake.faults.at = [&, is_done = false](std::string_view moment) mutable {
    if (moment == "commit" && !std::exchange(is_done, true)) {
      lake.move_main("out.a", stateless);
    }
  };
  EXPECT_EQ(lake.run_once().outcome(), "published");
  EXPECT_THAT(lake.rows("out.a"), testing::IsSupersetOf({"id = 3, v = 30", "id = 4, v = 40"}));
  EXPECT_THAT(lake.rows("out.a"), testing::Contains("id = 3, v = 30").Times(1));
}

TEST(SchemaChange, NeverSharesAFieldIdWithAConcurrentOne) {
  for_each_call({"sync", 2}, [](Lakehouse& lake, const auto& is_now) {
    lake.pipeline.targets[0].sql = "SELECT id, v * 10 AS v, 'ours' AS ours FROM s";
    lake.faults.at = [&, is_inside = false](std::string_view moment) mutable {
      if (!is_inside && moment == "commit" && is_now()) {
        is_inside = true;
        iceberg::Schema theirs = lake.table("out.a").metadata->schema();
        theirs.id = 50;
        theirs.fields.push_back({.id = lake.table("out.a").metadata->last_column_id + 1,
                                 .name = "theirs",
                                 .type = {.id = iceberg::TypeId::String}});
        const catalog::TableCommit commit{.name = {"out", "a"},
                                          .updates = {iceberg::AddSchema{theirs}, iceberg::SetCurrentSchema{50}}};
        lake.catalog->commit({&commit, 1});
      }
    };
    EXPECT_EQ(lake.run_once().outcome(), "published");
    lake.faults = {};
    EXPECT_THAT(lake.rows("out.a"), testing::Each(testing::AllOf(testing::HasSubstr("ours = 'ours'"),
                                                                 testing::Not(testing::HasSubstr("theirs = 'ours'")))));
  });
}

TEST(State, FromALaterReleaseIsRefusedRatherThanMisread) {
  iceberg::TableMetadata metadata;
  metadata.snapshots.put({.id = 1, .summary = {{commit::kStateKey, R"({"version": 3})"}}});
  EXPECT_TRUE(test::fails_with(ErrorKind::Unsupported, "version 3",
                               [&] { commit::read_state(metadata, metadata.snapshot(1)); }));
}

}  // namespace
}  // namespace floeline::pipeline
