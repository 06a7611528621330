#include "observability/stream.h"

#include "base/timed_stage.h"
#include "observability/times.h"
#include "support/world.h"

namespace floeline::observability {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::FieldsAre;

/// Moves only when told to.
class StillClock final : public Clock {
 public:
  std::int64_t now_ms() override { return now_ms_; }
  void sleep(std::chrono::milliseconds duration) override { now_ms_ += duration.count(); }

 private:
  std::int64_t now_ms_ = 0;
};

struct Listener final : Outlet {
  void message(const Event& event, const pipeline::RunIdentity& /*run*/) override { heard.push_back(event.text); }
  void work_began(const WatchedRun& run) override { heard.push_back("began " + run.id); }
  void run_ended(const WatchedRun& /*run*/, const pipeline::RunResult& result) override {
    heard.emplace_back(result.outcome());
  }

  std::vector<std::string> heard;
};

class StreamTest : public ::testing::Test {
 protected:
  pipeline::RunResult watch(const std::function<void()>& work) {
    return stream_.watch(pipeline_, [&] {
      stream_.attempt_began({.id = "r1"});
      work();
      return pipeline::RunResult{.run_id = "r1"};
    });
  }

  StillClock clock_;
  Stream stream_{clock_};
  config::Pipeline pipeline_{.name = "p"};
};

TEST_F(StreamTest, AStageDoesNotCountThoseWithinIt) {
  const pipeline::RunResult result = watch([&] {
    clock_.sleep(1ms);
    const TimedStage outer(stream_.events(), "Committing");
    for (int i = 0; i < 2; ++i) {
      clock_.sleep(10ms);
      const TimedStage inner(stream_.events(), "Auditing");
      clock_.sleep(100ms);
    }
  });
  EXPECT_THAT(result.stages,
              ElementsAre(FieldsAre("Planning", 1), FieldsAre("Auditing", 200), FieldsAre("Committing", 20)));
  EXPECT_EQ(result.duration_ms, 221);
}

TEST_F(StreamTest, ProgressHasARateAndTheTimeLeft) {
  Event tasks{.kind = Event::Kind::Progress, .text = "Reading rows", .total = 5};
  stream_.events().data_bytes_read = 999;
  stream_.events().emit(tasks);
  EXPECT_EQ(stream_.progress()->left_ms(), std::nullopt);
  clock_.sleep(4s);
  stream_.events().data_bytes_read += 1000;
  tasks.done = 2;
  stream_.events().emit(tasks);
  EXPECT_EQ(stream_.progress()->bytes_per_second(), 250);
  EXPECT_EQ(stream_.progress()->left_ms(), 6000);
  tasks.done = 5;
  stream_.events().emit(tasks);
  EXPECT_FALSE(stream_.progress());
}

TEST_F(StreamTest, AnOutletThatThrowsCostsOnlyAWarning) {
  struct Broken final : Outlet {
    void run_ended(const WatchedRun& /*run*/, const pipeline::RunResult& /*result*/) override {
      throw std::runtime_error("no room");
    }
  } broken;
  Listener listener;
  stream_.add(broken);
  stream_.add(listener);
  EXPECT_FALSE(watch([] {}).error);
  EXPECT_THAT(listener.heard, ElementsAre(::testing::EndsWith("no room"), "up_to_date"));
}

TEST_F(StreamTest, ARunThatFailsWhilePlanningStillBeginsAndEnds) {
  Listener listener;
  stream_.add(listener);
  EXPECT_EQ(watch([] { throw Error(ErrorKind::Config, "wrong"); }).run_id, "r1");
  EXPECT_THAT(listener.heard, ElementsAre("began r1", "failed"));
  EXPECT_EQ(stream_.current_run().id, "");
}

TEST(Times, AreSpeltForPeople) {
  EXPECT_EQ(iso_time(1'709'251'199'007), "2024-02-29T23:59:59.007Z");
  for (const auto& [duration, text] :
       std::vector<std::pair<std::chrono::milliseconds, std::string>>{{999ms, "999 ms"},
                                                                      {9999ms, "9.9 s"},
                                                                      {59s, "59 s"},
                                                                      {60s, "1 min"},
                                                                      {3725s, "1 h 2 min"},
                                                                      {49h, "2 d 1 h"}}) {
    EXPECT_EQ(format_duration(duration.count()), text);
  }
}

}  // namespace
}  // namespace floeline::observability
