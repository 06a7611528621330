// One scripted history for each rule on which the sinks' promises rest.

#include "commit/state.h"
#include "maintenance/maintain.h"
#include "simulation/destinations.h"
#include "simulation/memory_catalog.h"
#include "simulation/outsider.h"
#include "sinks/follower.h"

namespace floeline::simulation {
namespace {

using Format = config::KafkaSink::Format;
using std::chrono::hours;
using std::chrono::seconds;

class SinkRules : public ::testing::Test {
 protected:
  static constexpr std::int64_t kRowCount = 40;

  SinkRules() { outsider_.create_source(2, {{"write.merge.mode", "merge-on-read"}}, true); }

  static config::Sink from_beginning(config::Sink sink) {
    sink.start = config::Sink::Start::Beginning;
    return sink;
  }

  void set_all(std::int64_t value) {
    std::map<std::int64_t, std::optional<Row>> rows;
    for (std::int64_t id = 0; id < kRowCount; ++id) {
      rows[id] = Row{id, 0, value};
    }
    outsider_.write(kSource, rows);
  }

  [[nodiscard]] iceberg::Table table() const { return *outsider_.find(kSource); }
  [[nodiscard]] Rows table_rows() const { return read_rows(world_.context, table(), table().metadata->head()); }

  sinks::Follower follower(const config::Sink& sink, const Context& context) {
    return {context, catalog_, target_, sink, destinations_.opener(), "--resync"};
  }

  /// A process of its own each time.
  sinks::Report deliver(const config::Sink& sink) { return follower(sink, world_.context).catch_up(); }

  /// Does something just before the call that is the `nth` of its kind from now.
  void before(std::string_view kind, int nth, const std::function<void()>& action) {
    faults_.at = [=, left = std::make_shared<int>(nth)](std::string_view moment) {
      if (moment == kind && --*left == 0) {
        action();
      }
    };
  }

  void deliver_and_die(const config::Sink& sink, std::string_view kind, int nth) {
    before(kind, nth, [] { throw Error(ErrorKind::Transient, "killed"); });
    EXPECT_THAT(deliver(sink).error.value().message(), ::testing::HasSubstr("killed"));
  }

  void expect_current(const config::Sink& sink) {
    const sinks::Report report = deliver(sink);
    EXPECT_EQ(report.error ? report.error->message() : "", "");
    EXPECT_EQ(sink.name == topic_.name ? destinations_.topic_rows() : destinations_.index_rows(), table_rows());
    try {
      destinations_.stop_on_violation();
    } catch (const Violation& violation) {
      ADD_FAILURE() << violation.what;
    }
  }

  /// A rival claims the sink each time that this run is about to send, and gets no further. If it `finishes`, it does
  /// so once this run has lost for the last time.
  sinks::Report deliver_against_rival(const config::Sink& sink, bool finishes) {
    constexpr int kMostLosses = 7;
    int losses = 0;
    bool is_rivals_turn = false;
    bool has_lost = false;
    std::int64_t lost_ms = 0;
    faults_.at = [&](std::string_view moment) {
      if (std::exchange(is_rivals_turn, true)) {
        return;
      }
      const bool is_waiting = has_lost && world_.clock.now_ms() - lost_ms > 90;
      if (!has_lost && (moment == "bulk" || moment == "produce")) {
        destinations_.opener()(world_.context, sink)->claim();
        ++losses;
        has_lost = true;
        lost_ms = world_.clock.now_ms();
      } else if (is_waiting && losses < kMostLosses) {
        has_lost = false;
      } else if (is_waiting && std::exchange(finishes, false)) {
        expect_current(sink);
      }
      is_rivals_turn = false;
    };
    const sinks::Report report = deliver(sink);
    faults_ = {};
    EXPECT_EQ(losses, kMostLosses);
    return report;
  }

  [[nodiscard]] std::int64_t records() const { return std::ssize(destinations_.kafka.records("topic")); }

  test::World world_{1, 1};
  test::Faults faults_;
  std::map<std::optional<iceberg::SnapshotId>, Rows> versions_{{std::nullopt, {}}};
  MemoryCatalog catalog_{world_.context, world_.storage, [this](const auto&, const iceberg::Table& after) {
                           const iceberg::Snapshot* head = after.metadata->head();
                           versions_[commit::id_of(head)] = read_rows(world_.context, after, head);
                         }};
  Outsider outsider_{world_.context, catalog_, world_.storage};
  Destinations destinations_{world_.clock, faults_, [this](auto snapshot) { return versions_.at(snapshot); }};
  config::Target target_{.table = config::TableRef::parse(kSource)};
  config::Sink topic_ = from_beginning(Destinations::topic_sink(Format::Json, 5));
  config::Sink index_ = from_beginning(Destinations::index_sink(5));
};

TEST_F(SinkRules, ARowChangedHalfDeliveredAndChangedBackEndsRight) {
  for (const auto& [sink, moment] : {std::pair(&topic_, "commit transaction"), std::pair(&index_, "bulk")}) {
    set_all(1);
    expect_current(*sink);
    set_all(2);
    deliver_and_die(*sink, moment, 4);
    EXPECT_NE(sink == &topic_ ? destinations_.topic_rows() : destinations_.index_rows(), table_rows());
    set_all(1);
    expect_current(*sink);
  }
  EXPECT_EQ(records(), 3 * kRowCount);
}

TEST_F(SinkRules, KafkaFencesBeforeItReadsThePosition) {
  set_all(1);
  deliver_and_die(topic_, "commit transaction", 3);
  const std::int64_t committed = records();
  before("fence", 1, [&] {
    destinations_.kafka.commit_open_transaction();
    EXPECT_GT(records(), committed);
  });
  expect_current(topic_);
  EXPECT_EQ(records(), kRowCount);
}

TEST_F(SinkRules, KafkaChunksHaveOneOrderWhateverTheFilesAndTheMachine) {
  set_all(1);
  expect_current(topic_);
  set_all(2);
  outsider_.compact(kSource);
  set_all(3);
  deliver_and_die(topic_, "commit transaction", 5);
  ASSERT_GT(records(), kRowCount);
  ASSERT_LT(records(), 2 * kRowCount);

  // Without the snapshots in between, the same range is read from other files, in another order.
  outsider_.expire(kSource, world_.clock.now_ms(), false);
  test::World other(2, 3, 1'000);
  other.context.tuning.batch_rows = 3;
  topic_.chunk_rows = 7;
  EXPECT_TRUE(follower(topic_, other.context).catch_up().is_current);
  expect_current(topic_);
  EXPECT_EQ(records(), 2 * kRowCount);
}

TEST_F(SinkRules, KafkaChunksEndWellBeforeTheTransactionTimesOut) {
  set_all(1);
  topic_.chunk_rows = 1'000;
  destinations_.kafka.transaction_timeout_ms = 10'000;
  std::int64_t open_s = 0;
  faults_.at = [&](std::string_view moment) {
    if (moment == "produce") {
      world_.clock.sleep(seconds(1));
      EXPECT_LT(++open_s, 10);
    } else if (moment == "committed transaction") {
      open_s = 0;
    }
  };
  expect_current(topic_);
}

TEST_F(SinkRules, ARunThatIsOvertakenAtAnyCallDoesNoHarm) {
  for (const config::Sink* sink : {&topic_, &index_}) {
    for (int call = 0, calls = 0; call <= calls; ++call) {
      set_all(call + 10);
      calls = 0;
      faults_.at = [&, is_overtaken = std::make_shared<bool>(false)](std::string_view) {
        if (!*is_overtaken && calls++ == call) {
          *is_overtaken = true;
          ++calls;
          outsider_.write(kSource, {{1, std::nullopt}, {2, Row{2, 0, 5}}});
          expect_current(*sink);
        }
      };
      EXPECT_TRUE(deliver(*sink).is_current) << call;
      faults_ = {};
      expect_current(*sink);
    }
  }
}

TEST_F(SinkRules, ARunThatKeepsLosingSucceedsIfItsRivalDoes) {
  set_all(1);
  for (const config::Sink* sink : {&topic_, &index_}) {
    EXPECT_TRUE(deliver_against_rival(*sink, true).is_current) << sink->name;
  }
}

TEST_F(SinkRules, ARunThatKeepsLosingGivesUpIfNobodyFinishes) {
  set_all(1);
  for (const config::Sink* sink : {&topic_, &index_}) {
    EXPECT_EQ(deliver_against_rival(*sink, false).error.value().kind(), ErrorKind::Transient);
    expect_current(*sink);
  }
}

TEST_F(SinkRules, AResyncThatLosesTheSinkPausesAndThenStillSendsEveryRow) {
  set_all(1);
  expect_current(topic_);
  std::int64_t lost_ms = 0;
  before("produce", 1, [&] {
    destinations_.opener()(world_.context, topic_)->claim();
    lost_ms = world_.clock.now_ms();
  });
  sinks::Follower resync = follower(topic_, world_.context);
  resync.ask_for_resync();
  EXPECT_EQ(resync.catch_up().upserted, kRowCount);
  EXPECT_GE(world_.clock.now_ms() - lost_ms, 100);
}

TEST_F(SinkRules, IndexVersionsRiseThoughTheTableGoesBack) {
  set_all(1);
  set_all(2);
  destinations_.search.holds_up = [held = false]() mutable { return !std::exchange(held, true); };
  expect_current(index_);
  const Rows later = table_rows();
  outsider_.roll_back(kSource);
  ASSERT_NE(table_rows(), later);
  expect_current(index_);
  destinations_.search.land_late_requests();
  expect_current(index_);
}

TEST_F(SinkRules, NoWriteReachesAnIndexThatHasForgottenALaterDelete) {
  index_.chunk_rows = 1'000;
  const auto overtake = [&] {
    outsider_.write(kSource, {{7, std::nullopt}});
    expect_current(index_);
    world_.clock.sleep(seconds(181));
  };
  // The request is held up on its way.
  set_all(1);
  before("bulk", 1, overtake);
  deliver(index_);
  expect_current(index_);

  // The process stalls before it sends, while it reads the table.
  set_all(2);
  before("committed to cluster", 3, overtake);
  expect_current(index_);
}

TEST_F(SinkRules, AResyncShowsTheOldIndexUntilTheNewOneIsWhole) {
  set_all(1);
  expect_current(index_);
  const Rows old = table_rows();
  outsider_.write(kSource, {{1, std::nullopt}, {2, Row{2, 0, 5}}});
  before("bulk", 3, [] { throw Error(ErrorKind::Transient, "killed"); });
  sinks::Follower resync = follower(index_, world_.context);
  resync.ask_for_resync();
  EXPECT_TRUE(resync.catch_up().error);
  EXPECT_EQ(destinations_.index_rows(), old);
  expect_current(index_);
}

TEST_F(SinkRules, AResyncWhoseNewIndexARivalDeletesGivesWayAndStartsAgain) {
  const auto resync = [&] {
    sinks::Follower process = follower(index_, world_.context);
    process.ask_for_resync();
    const sinks::Report report = process.catch_up();
    EXPECT_EQ(report.error ? report.error->message() : "", "");
    EXPECT_EQ(report.upserted, kRowCount);
  };
  set_all(1);
  expect_current(index_);
  set_all(2);

  // The first resync has created its index. Before it maps the columns, a second one runs from start to end.
  std::optional<std::string> first_index;
  destinations_.search.before_mapping = [&](const std::string& index) {
    if (!first_index) {
      first_index = index;
      EXPECT_TRUE(destinations_.search.has_index(index));
      resync();
      EXPECT_FALSE(destinations_.search.has_index(index));
    }
  };
  resync();
  EXPECT_TRUE(first_index);
  EXPECT_EQ(destinations_.index_rows(), table_rows());
  expect_current(index_);
}

TEST_F(SinkRules, PinsKeepARangeFromExpiryAndAResyncMendsOneThatIsLost) {
  const auto age_and_maintain = [&](int days) {
    world_.clock.sleep(hours(24 * days));
    maintenance::Subject subject{.catalog = &catalog_, .name = target_.table.name, .table = table()};
    EXPECT_FALSE(maintenance::maintain(world_.context, subject, {}).error);
  };
  set_all(1);
  expect_current(topic_);
  set_all(2);
  deliver_and_die(topic_, "commit transaction", 3);
  set_all(3);
  age_and_maintain(13);
  expect_current(topic_);
  EXPECT_EQ(table().metadata->refs.size(), 2);

  outsider_.write(kSource, {{1, std::nullopt}});
  age_and_maintain(15);
  const std::int64_t sent = records();
  EXPECT_THAT(deliver(topic_).error.value().message(), ::testing::HasSubstr("has expired"));
  EXPECT_EQ(records(), sent);
  sinks::Follower resync = follower(topic_, world_.context);
  resync.ask_for_resync();
  EXPECT_EQ(resync.catch_up().deleted, 1);
  expect_current(topic_);
}

TEST_F(SinkRules, LagIsTheAgeOfTheOldestChangeThatIsMissing) {
  const auto lag = [&] { return follower(index_, world_.context).lag(); };
  set_all(1);
  EXPECT_EQ(lag().backlog.commits, 1);
  expect_current(index_);
  outsider_.compact(kSource);
  EXPECT_EQ(lag().backlog.commits, 0);
  for (const int value : {2, 3}) {
    set_all(value);
    world_.clock.sleep(hours(1));
  }
  for (const bool is_down : {false, true}) {
    before("ask cluster", is_down ? 1 : 0, [] { throw Error(ErrorKind::Transient, "down"); });
    const sinks::Lag found = lag();
    EXPECT_EQ(found.error.has_value(), is_down);
    EXPECT_EQ(found.backlog.commits, 2);
    EXPECT_EQ((world_.clock.now_ms() - found.backlog.since_ms.value()) / 60'000, 120);
  }
}

}  // namespace
}  // namespace floeline::simulation
