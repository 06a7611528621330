// FLOELINE_HISTORIES and FLOELINE_FIRST_SEED choose the histories. `./dev simulate` sets them.

#include <cstdlib>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/text.h"
#include "simulation/history.h"

namespace floeline::simulation {
namespace {

constexpr std::int64_t kHistoriesInCi = 250;

std::int64_t setting(const char* name, std::int64_t fallback) {
  const char* text = std::getenv(name);
  return text == nullptr ? fallback : parse_integer(text).value();
}

TEST(Simulation, EveryHistoryKeepsThePromises) {
  constexpr int kMostFailuresShown = 3;
  const std::int64_t first = setting("FLOELINE_FIRST_SEED", 0);
  const std::int64_t count = setting("FLOELINE_HISTORIES", kHistoriesInCi);
  Simulator simulator;
  Tally tally;
  int failures = 0;
  for (std::int64_t seed = first; seed < first + count && failures < kMostFailuresShown; ++seed) {
    if (const std::optional<std::string> story = simulator.play(seed, tally)) {
      ++failures;
      ADD_FAILURE() << *story << "\nReplay it with: ./dev simulate 1 " << seed;
    }
  }
  if (count == 1 && failures == 0) {
    fmt::print("{}", simulator.story());
  }
  if (count < kHistoriesInCi || failures > 0) {
    return;
  }
  for (const char* event : {"crash",
                            "reply lost",
                            "late commit lands",
                            "resumed",
                            "compactions",
                            "foreign compaction",
                            "foreign expiry",
                            "foreign rollback",
                            "foreign write",
                            "run: published",
                            "run: audit_failed",
                            "publish: published",
                            "rollback: published",
                            "run: sink_behind",
                            "sink deletes",
                            "on a cluster",
                            "state rebuilt",
                            "state used",
                            "segment lost",
                            "segment damaged"}) {
    EXPECT_GT(tally[event], 0) << "No history reached: " << event;
    fmt::print("{:>9} {}\n", format_count(tally[event]), event);
  }
}

TEST(Simulation, ASeedGivesTheSameHistoryEachTime) {
  Simulator fresh;
  Simulator used;
  Tally tally;
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    used.play(seed + 1000, tally);
    used.play(seed, tally);
    fresh.play(seed, tally);
    EXPECT_EQ(used.story(), fresh.story());
  }
}

}  // namespace
}  // namespace floeline::simulation
