#include <filesystem>
#include <fstream>
#include <latch>
#include <map>
#include <numeric>

#include <nlohmann/json.hpp>

#include "base/control_group.h"
#include "base/hash.h"
#include "base/hex.h"
#include "base/iso_time.h"
#include "base/json/json.h"
#include "base/json/json_string.h"
#include "base/text.h"
#include "support/world.h"

namespace floeline {
namespace {

TEST(ThreadPool, RunsEveryIndexOnceEvenWhenLoopsNest) {
  ThreadPool pool(4);
  std::vector<std::atomic<int>> calls(400);
  pool.for_each(
      20, [&](std::size_t outer) { pool.for_each(20, [&](std::size_t inner) { ++calls[(outer * 20) + inner]; }); });
  EXPECT_TRUE(std::ranges::all_of(calls, [](const auto& count) { return count == 1; }));
}

TEST(ThreadPool, ReportsTheEarliestFailureWhateverTheTiming) {
  ThreadPool pool(4);
  for (int round = 0; round < 50; ++round) {
    EXPECT_TRUE(test::fails_with(ErrorKind::Input, "task 7", [&] {
      pool.for_each(1000, [](std::size_t task) {
        if (task >= 7) {
          throw Error(ErrorKind::Input, "task {}.", task);
        }
      });
    }));
  }
}

TEST(ThreadPool, StartsOtherTasksWhileSomeWait) {
  ThreadPool pool(2);
  std::latch all_started(4);
  std::atomic<int> finished = 0;
  pool.for_each(4, [&](std::size_t /*task*/) {
    pool.lend_core_during([&] { all_started.arrive_and_wait(); });
    ++finished;
  });
  EXPECT_EQ(finished, 4);
}

TEST(ThreadPool, UsesItsSpareThreadsOnlyForLentCores) {
  ThreadPool pool(3);
  pool.for_each(50, [&](std::size_t /*task*/) { pool.lend_core_during([] { std::this_thread::yield(); }); });
  EXPECT_TRUE(test::fails_with(ErrorKind::Input, "full", [&] {
    pool.lend_core_during([] { throw Error(ErrorKind::Input, "The disk is full"); });
  }));
  std::atomic<int> running = 0;
  pool.for_each(60, [&](std::size_t /*task*/) {
    EXPECT_LE(++running, 3);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    --running;
  });
}

TEST(ControlGroups, GiveTheTightestLimitsAroundTheProcess) {
  const auto limits_with = [](const std::map<std::string, std::string>& files) {
    const std::string root = testing::TempDir() + SystemRandom().uuid();
    for (const auto& [path, text] : files) {
      std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
      std::ofstream(root + path) << text;
    }
    const ControlGroupLimits limits = read_control_group_limits(root);
    std::filesystem::remove_all(root);
    return std::pair(limits.memory_bytes, limits.cores);
  };
  EXPECT_EQ(limits_with({{"/proc/self/cgroup", "0::/\n"},
                         {"/sys/fs/cgroup/memory.max", "max\n"},
                         {"/sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            std::pair(INT64_MAX, INT32_MAX));
  EXPECT_EQ(limits_with({{"/proc/self/cgroup", "0::/jobs.slice/load.service\n"},
                         {"/sys/fs/cgroup/jobs.slice/memory.max", "1000\n"},
                         {"/sys/fs/cgroup/jobs.slice/load.service/memory.max", "2000\n"},
                         {"/sys/fs/cgroup/jobs.slice/load.service/cpu.max", "150000 100000\n"}}),
            std::pair(std::int64_t{1000}, 2));
  EXPECT_EQ(limits_with({{"/proc/self/cgroup", "5:memory:/docker/1f\n4:cpu,cpuacct:/docker/1f\n"},
                         {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n"},
                         {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n"},
                         {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::pair(std::int64_t{3000}, 4));
}

TEST(MemoryBudget, RefusesPastItsShareUntilMemoryIsReturned) {
  MemoryBudget budget(1000);
  Reservation second(budget);
  {
    Reservation first(budget);
    EXPECT_TRUE(first.try_grow(budget.buffer_bytes()));
    EXPECT_FALSE(second.try_grow(1));
  }
  EXPECT_TRUE(second.try_grow(budget.buffer_bytes()));
}

TEST(MemoryBudget, AffordsAThreadForEach250MbAndAlwaysTwo) {
  EXPECT_EQ(MemoryBudget(1'000'000'000).affordable_threads(64), 4);
  EXPECT_EQ(MemoryBudget(1'000'000'000).affordable_threads(3), 3);
  EXPECT_EQ(MemoryBudget(16'000'000).affordable_threads(64), 2);
  EXPECT_EQ(MemoryBudget(16'000'000).affordable_threads(1), 1);
  EXPECT_EQ(MemoryBudget(INT64_MAX / 2).affordable_threads(64), 64);
}

TEST(Hash, SpreadsSimilarKeysOverTopAndBottomBits) {
  for (const bool as_text : {false, true}) {
    std::array<int, 256> top{};
    std::array<int, 256> bottom{};
    for (std::int64_t i = 0; i < 256'000; ++i) {
      const std::uint64_t hash = as_text ? hash_key(fmt::format("video-{:06}", i)) : hash_key(bytes_of(i << 20));
      ++top.at(hash >> 56);
      ++bottom.at(hash & 255);
    }
    EXPECT_THAT(top, testing::Each(testing::AllOf(testing::Gt(800), testing::Lt(1200))));
    EXPECT_THAT(bottom, testing::Each(testing::AllOf(testing::Gt(800), testing::Lt(1200))));
  }
}

TEST(Error, NamesItsPlaceUnlessItIsARequestToStop) {
  EXPECT_EQ(Error(ErrorKind::Input, "Bad").at("p.yaml:9").message(), "p.yaml:9: Bad");
  EXPECT_EQ(Error(ErrorKind::Interrupted, "Stopped").at("p.yaml:9").message(), "Stopped");
}

TEST(Text, ParsesSizesAndDurationsOrNothing) {
  EXPECT_EQ(parse_size_bytes("2GB"), std::int64_t{2} << 30);
  EXPECT_EQ(parse_size_bytes("1.5 MiB"), 3 << 19);
  EXPECT_EQ(parse_duration_ms("14d"), 1'209'600'000);
  for (const char* bad : {"", "GB", "-1GB", "1XB", "nan", "inf", "99999999999999TB"}) {
    EXPECT_EQ(parse_size_bytes(bad), std::nullopt) << bad;
  }
  EXPECT_EQ(parse_duration_ms("10"), std::nullopt);
}

TEST(Text, KeepsUsersTextHarmlessInMessagesAndCommands) {
  EXPECT_EQ(printable("é\033[2J\n\xFF"), "é\\x1B[2J\\n\\xFF");
  EXPECT_EQ(printable("ééé", 2), "éé…");
  EXPECT_EQ(shell_word("raw.videos@12"), "raw.videos@12");
  EXPECT_EQ(shell_word("it's $(x)"), R"sh('it'\''s $(x)')sh");
}

TEST(Text, SuggestsOnlyWhatIsClose) {
  const std::vector<std::string> known = {"identifier", "audits"};
  EXPECT_EQ(suggest("identifer", known), "Did you mean 'identifier'?");
  EXPECT_EQ(suggest("zzzzzzz", known), "The choices are identifier, audits.");
}

TEST(Json, RefusesDeepNestingButNotBracketsInStrings) {
  EXPECT_TRUE(test::fails_with(ErrorKind::Corrupt, "nested", [] { parse_json(std::string(100'000, '[')); }));
  EXPECT_EQ(parse_json("\"\\\"" + std::string(1000, '[') + "\"").get<std::string>().size(), 1001);
}

TEST(Json, ParsesTheStringsThatItEscapes) {
  std::string text = "é";
  for (int byte = 0; byte < 128; ++byte) {
    text += static_cast<char>(byte);
  }
  std::string json;
  append_json_string(json, text);
  EXPECT_EQ(parse_json(json).get<std::string>(), text);
}

TEST(Hex, DecodesOnlyWholePairsOfDigits) {
  std::string bytes = "a";
  EXPECT_TRUE(append_from_hex("6AfF", bytes));
  EXPECT_EQ(bytes, "aj\xFF");
  for (const char* text : {"6", "6g", "-1", "0x6a"}) {
    EXPECT_FALSE(append_from_hex(text, bytes)) << text;
  }
  const auto uuid = parse_uuid("30313233-3435-3637-3839-6a6B6c6d6e6f").value();
  EXPECT_EQ(std::string(uuid.begin(), uuid.end()), "0123456789jklmno");
  for (const char* text : {"", "30313233-3435-3637-38396-a6B6c6d6e6f", "30313233-3435-3637-3839-6a6B6c6d6e6g"}) {
    EXPECT_FALSE(parse_uuid(text)) << text;
  }
}

TEST(IsoTime, TakesExpandedYearsOnlyWhenAsked) {
  for (const auto& [text, days] : {std::pair{"+5881580-07-11", INT32_MAX}, {"-5877641-06-23", INT32_MIN}}) {
    EXPECT_EQ(parse_instant(text, Years::Expanded).value().days(), days);
    EXPECT_FALSE(parse_instant(text));
  }
  EXPECT_FALSE(parse_instant("+40100-02-29", Years::Expanded));
  EXPECT_EQ(parse_instant("+294247-01-10T04:00:54.775807", Years::Expanded).value().micros(), INT64_MAX);
  EXPECT_FALSE(parse_instant("+294247-01-10T04:00:54.775808", Years::Expanded).value().micros());
}

TEST(IsoTime, TakesOffTheZonesOffset) {
  const Instant instant = parse_instant("1970-01-01T00:00:01.5-01:30").value();
  EXPECT_EQ(instant.offset_seconds, -5400);
  EXPECT_EQ(instant.micros(), 5'401'500'000);
}

}  // namespace
}  // namespace floeline
