// Histories that are written out step by step, and checked against the same model as the random ones.
//
// When a random history finds a fault, write it out here. Its seed plays another history as soon as the code makes one
// call more or less.

#include <deque>

#include "commit/state.h"
#include "maintenance/maintain.h"
#include "simulation/deployment.h"

namespace floeline::simulation {
namespace {

using ::testing::HasSubstr;

/// A `sync` target that has been run once. Its query keeps the source's rows whose v is no multiple of 3.
class ScriptedHistory : public ::testing::Test {
 protected:
  static constexpr const char* kTarget = "out.a";
  using RowsById = std::map<std::int64_t, std::optional<Row>>;

  void SetUp() override {
    target_.properties = {{"write.merge.mode", "merge-on-read"}};
    world_.outsider.create_source(2, target_.properties, /*claims_unique=*/true);
    world_.tables->before_commit = [this](const catalog::TableCommit& commit) {
      if (world_.author == Model::Author::Floeline && moves_main(commit) && !interruptions_.empty()) {
        const std::function<void()> interruption = interruptions_.front();
        interruptions_.pop_front();
        interruption();
      }
    };
    outsider_writes(kSource, {{1, Row{1, 0, 1}}, {2, Row{2, 0, 2}}});
    ASSERT_EQ(perform(Task::Run).outcome(), "published") << story_;
  }

  void TearDown() override {
    EXPECT_TRUE(interruptions_.empty()) << "An interruption never happened:\n" << story_;
    try {
      world_.stop_on_violation();
    } catch (const Violation& violation) {
      ADD_FAILURE() << story_ << "BROKEN: " << violation.what;
    }
  }

  static bool moves_main(const catalog::TableCommit& commit) {
    return std::ranges::any_of(commit.updates, [](const iceberg::Update& update) {
      const auto* ref = std::get_if<iceberg::SetRef>(&update);
      return ref != nullptr && ref->name == iceberg::kMainBranch;
    });
  }

  /// It happens just before Floeline's next commit to main. If several are given, each comes before another attempt.
  void before_publishing(std::function<void()> interruption) { interruptions_.push_back(std::move(interruption)); }

  pipeline::RunResult perform(Task task, std::size_t machine = 0) {
    return world_.perform(task, machines_.actors.at(machine));
  }

  void outsider_writes(const std::string& table, const RowsById& rows) {
    world_.as_outsider("foreign write", table, [&] { world_.outsider.write(table, rows); });
  }
  void outsider_compacts(const std::string& table) {
    world_.as_outsider("foreign compaction", table, [&] { world_.outsider.compact(table); });
  }
  void outsider_rolls_back(const std::string& table) {
    world_.as_outsider("foreign rollback", table, [&] { world_.outsider.roll_back(table); });
  }
  void outsider_expires_despite_pins(const std::string& table) {
    world_.as_outsider("foreign expiry", table,
                       [&] { world_.outsider.expire(table, machines_.clock->now_ms(), /*drops_tags=*/true); });
  }

  /// As `floeline maintain` does, whose expiry also removes a staging branch that has outlived the table's retention.
  void maintain_target(maintenance::Step step) {
    const auto name = catalog::TableName::parse(kTarget);
    maintenance::Subject subject{.catalog = world_.tables.get(), .name = name, .table = world_.tables->load(name)};
    EXPECT_EQ(maintenance::maintain(world_.observer, subject, {.steps = {step}}).outcome(), "maintained");
  }

  [[nodiscard]] std::optional<iceberg::SnapshotId> main_of(const std::string& table) const {
    return commit::id_of(world_.outsider.find(table)->metadata->head());
  }
  [[nodiscard]] bool has_snapshot(const std::string& table, std::optional<iceberg::SnapshotId> id) const {
    return world_.outsider.find(table)->metadata->snapshot(id) != nullptr;
  }
  [[nodiscard]] Rows target_rows() const {
    const iceberg::Table table = world_.outsider.find(kTarget).value();
    return read_rows(world_.observer, table, table.metadata->head());
  }

  /// Three runs start together. Whenever one is about to `send` to the sink, the next that is awake goes on instead.
  void three_runs_contend_for(const config::Sink& sink, std::string_view send) {
    target_.sinks = {sink};
    target_.sinks.front().start = config::Sink::Start::Beginning;
    ASSERT_FALSE(perform(Task::Run).failure()) << story_;
    outsider_writes(kSource, {{1, std::nullopt}, {2, Row{2, 0, 5}}});

    std::array<int, 3> connections{};
    world_.destinations.on_connect = [&] { ++connections.at(*world_.scheduler.current()); };
    world_.faults.at = [&](std::string_view moment) {
      if (moment == send) {
        world_.scheduler.yield();
      }
    };
    const auto run = [&] { EXPECT_FALSE(perform(Task::Run, *world_.scheduler.current()).failure()) << story_; };
    world_.scheduler.goes_in_order = true;
    world_.scheduler.run({run, run, run});
    EXPECT_THAT(connections, ::testing::Each(::testing::Gt(2))) << "Each run loses the sink more than once";
  }

  Machines machines_;
  Tally tally_;
  std::string story_;
  Deployment world_{machines_, tally_, story_};
  config::Target& target_ = world_.add_target(kTarget, Kind::Filter);
  std::deque<std::function<void()>> interruptions_;
};

TEST_F(ScriptedHistory, AForeignRowDuringAnIncrementalRunIsReplacedAndNotDoubled) {
  outsider_writes(kSource, {{1, Row{1, 0, 4}}, {3, Row{3, 0, 5}}});
  // The run skips files by the values that the source's rows had before, and this row has none of them.
  before_publishing([&] { outsider_writes(kTarget, {{3, Row{3, 9, 99}}}); });
  const pipeline::RunResult result = perform(Task::Run);
  ASSERT_EQ(result.outcome(), "published") << story_;
  EXPECT_EQ(result.targets.at(0).recompute_reason, std::nullopt);
  EXPECT_EQ(target_rows(), (Rows{{1, 0, 4}, {2, 0, 2}, {3, 0, 5}}));
}

TEST_F(ScriptedHistory, ARunThatACompactionOvertakesRemovesItsRowsFromTheNewFiles) {
  outsider_writes(kSource, {{1, Row{1, 0, 4}}});
  const auto planned_on = main_of(kTarget);
  before_publishing([&] {
    outsider_compacts(kTarget);
    EXPECT_NE(main_of(kTarget), planned_on);
  });
  EXPECT_EQ(perform(Task::Run).outcome(), "published") << story_;
  EXPECT_EQ(target_rows(), (Rows{{1, 0, 4}, {2, 0, 2}}));
}

TEST_F(ScriptedHistory, AStagedRunIsPublishedThoughMainIsCompactedAndThenRolledBack) {
  outsider_writes(kSource, {{1, Row{1, 0, 4}}});
  ASSERT_EQ(perform(Task::Stage).outcome(), "staged") << story_;
  const auto staged_on = main_of(kTarget);
  before_publishing([&] {
    outsider_compacts(kTarget);
    EXPECT_NE(main_of(kTarget), staged_on);
  });
  before_publishing([&] {
    outsider_rolls_back(kTarget);
    EXPECT_EQ(main_of(kTarget), staged_on);
  });
  EXPECT_EQ(perform(Task::Publish).outcome(), "published") << story_;
  EXPECT_EQ(target_rows(), (Rows{{1, 0, 4}, {2, 0, 2}}));
}

TEST_F(ScriptedHistory, AStagedRunThatNeedsAnotherAuditIsRefusedOnceItsSourceHasExpired) {
  outsider_writes(kSource, {{1, Row{1, 0, 4}}});
  ASSERT_EQ(perform(Task::Stage).outcome(), "staged") << story_;
  const auto staged_from = main_of(kSource);
  outsider_writes(kSource, {{2, Row{2, 0, 5}}});
  outsider_expires_despite_pins(kSource);
  ASSERT_FALSE(has_snapshot(kSource, staged_from));
  before_publishing([&] { outsider_writes(kTarget, {{7, Row{7, 0, 7}}}); });

  const Error refusal = perform(Task::Publish).error.value();
  EXPECT_THAT(refusal.message(), HasSubstr("the sources can no longer be read as the run saw them"));
  EXPECT_THAT(refusal.hint(), HasSubstr("Run the pipeline again"));
  EXPECT_EQ(target_rows(), (Rows{{1, 0, 1}, {2, 0, 2}, {7, 0, 7}}));

  EXPECT_EQ(perform(Task::Run).outcome(), "published") << story_;
  EXPECT_EQ(target_rows(), (Rows{{1, 0, 4}, {2, 0, 5}}));
}

TEST_F(ScriptedHistory, AStagedRunIsRefusedIfItsBranchExpiresWhileItIsBuiltOnALaterMain) {
  // A second manifest, for maintenance to merge.
  outsider_writes(kSource, {{3, Row{3, 0, 4}}});
  ASSERT_EQ(perform(Task::Run).outcome(), "published") << story_;
  outsider_writes(kSource, {{4, Row{4, 0, 5}}});
  ASSERT_EQ(perform(Task::Stage).outcome(), "staged") << story_;
  machines_.clock->sleep(std::chrono::days(6));
  maintain_target(maintenance::Step::Manifests);
  before_publishing([&] { maintain_target(maintenance::Step::Expire); });

  EXPECT_THAT(perform(Task::Publish).error.value().message(), HasSubstr("was removed after its audits"));
  EXPECT_EQ(target_rows(), (Rows{{1, 0, 1}, {2, 0, 2}, {3, 0, 4}}));
  EXPECT_EQ(perform(Task::Run).outcome(), "published") << story_;
  EXPECT_EQ(target_rows(), (Rows{{1, 0, 1}, {2, 0, 2}, {3, 0, 4}, {4, 0, 5}}));
}

TEST_F(ScriptedHistory, ARunWhoseBranchExpiresWritesItsRowsAgain) {
  outsider_writes(kSource, {{3, Row{3, 0, 4}}});
  before_publishing([&] {
    machines_.clock->sleep(std::chrono::days(6));
    maintain_target(maintenance::Step::Expire);
  });
  EXPECT_EQ(perform(Task::Run).outcome(), "published") << story_;
  EXPECT_EQ(target_rows(), (Rows{{1, 0, 1}, {2, 0, 2}, {3, 0, 4}}));
}

TEST_F(ScriptedHistory, AQuietManagedSourceIsRenewedOnlyForATargetThatNeedsItsOldSnapshot) {
  world_.catalog->has_service = true;
  world_.definition.sources = {std::make_shared<sources::TableSource>(
      "s", sources::TableSettings{.table = config::TableRef::parse(kSource), .is_read_whole = true})};
  const auto quiet_at = main_of(kSource);
  machines_.clock->sleep(std::chrono::days(3));
  ASSERT_FALSE(perform(Task::Run).failure()) << story_;
  EXPECT_EQ(main_of(kSource), quiet_at);

  world_.add_target("out.b", Kind::Append).sql = "FROM s";
  ASSERT_FALSE(perform(Task::Run).failure()) << story_;
  EXPECT_NE(main_of(kSource), quiet_at);
  EXPECT_EQ(perform(Task::Run).outcome(), "up_to_date") << story_;
}

TEST_F(ScriptedHistory, ThreeRunsThatTakeATopicFromEachOtherAllFinish) {
  three_runs_contend_for(Destinations::topic_sink(config::KafkaSink::Format::Json, 1'000), "produce");
  EXPECT_EQ(world_.destinations.topic_rows(), (Rows{{2, 0, 5}}));
}

TEST_F(ScriptedHistory, ThreeRunsThatTakeAnIndexFromEachOtherAllFinish) {
  three_runs_contend_for(Destinations::index_sink(1'000), "bulk");
  EXPECT_EQ(world_.destinations.index_rows(), (Rows{{2, 0, 5}}));
}

}  // namespace
}  // namespace floeline::simulation
