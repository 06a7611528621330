// What a rerun reuses of a run that died, and what it must not.

#include <regex>

#include "pipeline/lakehouse.h"
#include "support/inline_scheduler.h"

namespace floeline::pipeline {
namespace {

class Resume : public testing::Test {
 protected:
  Resume() {
    lake.pipeline.targets.resize(1);
    lake.world.context.tuning.checkpoint_after_ms = 0;
  }

  void die_after_writing() {
    lake.run_until([](std::string_view moment) { return moment == "commit"; });
  }

  std::vector<std::string> files_ending(std::string_view suffix) {
    std::vector<std::string> found = lake.world.storage->locations();
    std::erase_if(
        found, [&](const std::string& location) { return !location.ends_with(suffix) || !location.contains("/out"); });
    return found;
  }

  void expect_run(bool resumes, const Rows& rows) {
    const RunResult result = lake.run_once();
    ASSERT_EQ(result.outcome(), "published") << (result.error ? result.error->message() : "");
    EXPECT_EQ(result.is_resumed(), resumes);
    EXPECT_EQ(lake.rows("out.a"), rows);
  }

  void replace(const std::string& location, std::string_view bytes) {
    lake.world.storage->remove(location);
    lake.world.storage->write(location, bytes);
  }

  void flip_a_bit_of(const std::string& location) {
    std::string bytes = lake.world.storage->read(location, INT32_MAX);
    bytes[bytes.size() * 3 / 4] ^= 1;
    replace(location, bytes);
  }

  Lakehouse lake{{"sync", 2}};
};

TEST_F(Resume, WritesNoFileTwiceAndThenRemovesTheSavedRows) {
  die_after_writing();
  const std::vector<std::string> written = files_ending(".parquet");
  ASSERT_THAT(files_ending(".rows"), testing::Not(testing::IsEmpty()));
  expect_run(true, lake.expected());
  EXPECT_EQ(files_ending(".parquet"), written);
  EXPECT_THAT(files_ending(".rows"), testing::IsEmpty());
  EXPECT_THAT(files_ending(".result"), testing::IsEmpty());
}

TEST_F(Resume, RemovesTheSavedRowsFromAStorageThatRefusesToList) {
  die_after_writing();
  lake.faults.at = [](std::string_view moment) {
    if (moment == "list") {
      throw Error(ErrorKind::Unsupported, "listing is refused");
    }
  };
  expect_run(true, lake.expected());
  EXPECT_THAT(files_ending(".rows"), testing::IsEmpty());
}

TEST_F(Resume, InACopyOfTheProjectLeavesTheOriginalsFilesAlone) {
  die_after_writing();
  io::Storage& storage = *lake.world.storage;
  const auto in_original = [](const std::string& text) {
    // Of the same length, so that CBOR stays valid.
    return std::regex_replace(text, std::regex("memory://w/"), "memory://o/");
  };
  for (const std::string& location : files_ending("")) {
    const std::string bytes = storage.read(location, INT32_MAX);
    storage.write(in_original(location), bytes);
    if (location.ends_with(".result")) {
      const std::string body = in_original(bytes.substr(bytes.find('\n') + 1));
      replace(location, fmt::format("floeline-checkpoint 2 {}\n{}", fingerprint(body).hex(), body));
    }
  }
  const std::size_t saved = files_ending(".rows").size();
  expect_run(true, lake.expected());
  EXPECT_THAT(files_ending(".rows"),
              testing::AllOf(testing::SizeIs(saved / 2), testing::Each(testing::HasSubstr("memory://o/"))));
  for (const std::string& location : files_ending(".parquet")) {
    if (location.contains("memory://o/")) {
      storage.remove(location);
    }
  }
  EXPECT_EQ(lake.rows("out.a"), lake.expected());
}

TEST_F(Resume, AShortRunRecordsNothing) {
  lake.world.context.tuning = {};
  die_after_writing();
  EXPECT_THAT(lake.world.storage->locations(), testing::Each(testing::Not(testing::HasSubstr("_floeline/runs"))));
  expect_run(false, lake.expected());
}

TEST_F(Resume, GoesOnToWhatHasArrivedSince) {
  die_after_writing();
  lake.load_into("raw.s", "id,v\n4,4\n");
  const RunResult result = lake.run_once();
  EXPECT_TRUE(result.is_resumed());
  EXPECT_EQ(result.targets.at(0).counts, (data::ChangeCounts{.inserted = 2, .updated = 1, .deleted = 1}));
  EXPECT_EQ(lake.rows("out.a"), Rows({"id = 2, v = 50", "id = 3, v = 30", "id = 4, v = 40"}));
}

TEST_F(Resume, NeverPublishesWhatTheSourceHasRolledBack) {
  const iceberg::SnapshotId good = lake.table("raw.s").metadata->head()->id;
  lake.load_into("raw.s", "id,v\n4,4\n");
  die_after_writing();
  lake.move_main("raw.s", good);
  expect_run(false, lake.expected());
  EXPECT_EQ(lake.table("out.a").metadata->snapshots.size(), 2);
}

TEST_F(Resume, KeepsTheWorkForOtherInputsApart) {
  die_after_writing();
  lake.world.clock.sleep(std::chrono::hours(25));
  lake.load_into("raw.s", "id,v\n2,6\n");
  // The second dies with its inputs stored and no rows yet, under the same step names as the first's.
  lake.run_until([](std::string_view moment) { return moment == "created"; });
  expect_run(false, {"id = 2, v = 60", "id = 3, v = 30"});
}

TEST_F(Resume, StartsAfreshUnderAnotherQuery) {
  die_after_writing();
  lake.pipeline.targets[0].sql = "SELECT id, v * 2 AS v FROM s";
  expect_run(false, {"id = 2, v = 10", "id = 3, v = 6"});
}

TEST_F(Resume, StartsAfreshWhenTheOldWorkFailsItsAuditAndTheSourceIsPutRight) {
  lake.load_into("raw.s", "id,v\n3,999\n");
  ASSERT_EQ(lake.run_once().outcome(), "audit_failed");
  ASSERT_EQ(lake.run_once().outcome(), "audit_failed");
  lake.load_into("raw.s", "id,v\n3,3\n");
  expect_run(false, lake.expected());
}

TEST_F(Resume, WritesAgainAFileThatIsGone) {
  const std::vector<std::string> published = files_ending(".parquet");
  die_after_writing();
  for (const std::string& location : files_ending(".parquet")) {
    if (!std::ranges::contains(published, location)) {
      lake.world.storage->remove(location);
    }
  }
  expect_run(true, lake.expected());
}

TEST_F(Resume, StartsAfreshWhenSavedRowsAreDamaged) {
  die_after_writing();
  flip_a_bit_of(files_ending(".rows").at(0));
  expect_run(false, lake.expected());
}

TEST_F(Resume, IgnoresDamagedRecordsAndStillRecordsItsOwn) {
  die_after_writing();
  for (const std::string& location : files_ending(".result")) {
    flip_a_bit_of(location);
  }
  const std::size_t files = files_ending(".parquet").size();
  die_after_writing();
  const std::vector<std::string> written = files_ending(".parquet");
  EXPECT_GT(written.size(), files);
  expect_run(true, lake.expected());
  EXPECT_EQ(files_ending(".parquet"), written);
}

TEST_F(Resume, TheLoserOfARaceDeletesNoFileThoughTheWinnerUsesThem) {
  lake.faults.at = [&, is_inside = false](std::string_view moment) mutable {
    if (moment == "commit" && !std::exchange(is_inside, true)) {
      EXPECT_TRUE(lake.run_once().is_resumed());
    }
  };
  EXPECT_EQ(lake.run_once().outcome(), "up_to_date");
  EXPECT_EQ(lake.rows("out.a"), lake.expected());
}

TEST_F(Resume, NeverPublishesTheSameFilesTwice) {
  const iceberg::SnapshotId first = lake.table("out.a").metadata->head()->id;
  // It dies between publishing and clearing its records.
  lake.run_until([&, commits = 0](std::string_view moment) mutable { return moment == "committed" && ++commits == 3; });
  ASSERT_EQ(lake.rows("out.a"), lake.expected());
  lake.move_main("out.a", first);
  const std::size_t files = files_ending(".parquet").size();
  expect_run(true, lake.expected());
  EXPECT_GT(files_ending(".parquet").size(), files) << "expiring the undone snapshot would delete shared files";
}

class ResumeOnACluster : public Resume {
 protected:
  RunResult run_once() {
    return run({.context = lake.world.context, .catalogs = catalogs, .scheduler = &cluster}, lake.pipeline, {});
  }

  config::Catalogs catalogs{"default", [this](const std::string&) { return lake.catalog; }};
  test::InlineScheduler cluster{lake.world.context, {.other_storage = lake.world.storage}};
};

TEST_F(ResumeOnACluster, RepeatsNoTaskAndThenRemovesWhatTheyLeft) {
  lake.faults.at = [](std::string_view moment) {
    if (moment == "commit") {
      throw Error(ErrorKind::Transient, "crashed");
    }
  };
  ASSERT_TRUE(run_once().error);
  lake.faults = {};
  const std::vector<std::string> written = files_ending(".parquet");
  const std::vector<std::string> shuffled = files_ending(".rows");
  ASSERT_THAT(shuffled, testing::Not(testing::IsEmpty()));
  cluster.before_task = [&](const std::string& stage) {
    if (stage == "Writing files") {
      EXPECT_EQ(files_ending(".rows"), shuffled);
    }
  };

  EXPECT_TRUE(run_once().is_resumed());
  EXPECT_EQ(lake.rows("out.a"), lake.expected());
  EXPECT_EQ(files_ending(".parquet"), written);
  EXPECT_THAT(files_ending(".rows"), testing::IsEmpty());
  EXPECT_THAT(files_ending(".result"), testing::IsEmpty());
}

TEST_F(ResumeOnACluster, StartsAfreshWhenShuffleFilesAreLostBetweenStages) {
  int resolves = 0;
  cluster.before_task = [&](const std::string& stage) {
    if (stage == "Resolving" && ++resolves == 1) {
      for (const std::string& location : files_ending(".rows")) {
        lake.world.storage->remove(location);
      }
    }
  };
  EXPECT_EQ(run_once().outcome(), "published");
  EXPECT_EQ(resolves, 2);
  EXPECT_EQ(lake.rows("out.a"), lake.expected());
}

TEST_F(ResumeOnACluster, FailsWhenATableFileIsLost) {
  int probes = 0;
  cluster.before_task = [&](const std::string& stage) {
    if (stage == "Probing the table" && ++probes == 1) {
      for (const std::string& location : files_ending(".parquet")) {
        lake.world.storage->remove(location);
      }
    }
  };
  const RunResult result = run_once();
  ASSERT_TRUE(result.error);
  EXPECT_EQ(result.error->kind(), ErrorKind::NotFound);
  EXPECT_EQ(probes, 1) << "starting afresh cannot help";
}

}  // namespace
}  // namespace floeline::pipeline
