#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "sql/duckdb/exact_sum.h"
#include "sql/sql_support.h"

namespace floeline::sql {
namespace {

ExactSum sum_of(const std::vector<double>& values) {
  ExactSum sum;
  for (const double value : values) {
    sum.add(value);
  }
  return ExactSum::from_bytes(sum.to_bytes());
}

double finite_double(Random& random) {
  const auto value = std::bit_cast<double>(random.next());
  return std::isfinite(value) ? value : DBL_TRUE_MIN;
}

TEST(ExactSum, RoundsOnceAndToEven) {
  EXPECT_EQ(sum_of({}).rounded(), 0);
  EXPECT_EQ(sum_of({1e20, 1, -1e20}).rounded(), 1);
  EXPECT_EQ(sum_of(std::vector(10, 0.1)).rounded(), 1);
  EXPECT_EQ(sum_of({0x1p53, 1}).rounded(), 0x1p53);
  EXPECT_EQ(sum_of({0x1p53, 1, 0x1p-900}).rounded(), 0x1p53 + 2);
  EXPECT_EQ(sum_of({DBL_MAX, DBL_MAX, -DBL_MAX}).rounded(), DBL_MAX);
  EXPECT_EQ(sum_of({-DBL_MAX, -DBL_MAX}).rounded(), -HUGE_VAL);
  EXPECT_EQ(sum_of({DBL_MIN, -DBL_TRUE_MIN}).rounded(), std::nextafter(DBL_MIN, 0.0));
}

TEST(ExactSum, OfTwoValuesIsWhatTheProcessorGives) {
  SeededRandom random(1);
  for (int i = 0; i < 20'000; ++i) {
    const double one = finite_double(random);
    const double near = std::ldexp(one, static_cast<int>(random.below(140)) - 70) * -0.7;
    for (const double other : {finite_double(random), std::isfinite(near) ? near : 0}) {
      ASSERT_EQ(sum_of({one, other}).rounded(), one + other) << one << " + " << other;
    }
  }
}

TEST(ExactSum, LeavesNoTraceOfWhatIsTakenAway) {
  SeededRandom random(2);
  for (int i = 0; i < 1000; ++i) {
    const std::vector kept = {finite_double(random), finite_double(random)};
    const std::vector passing = {finite_double(random), HUGE_VAL, std::nan(""), finite_double(random)};
    ExactSum sum = sum_of(passing);
    ASSERT_TRUE(std::isnan(sum.rounded()));
    sum.add(sum_of(kept));
    ExactSum taken = sum_of(passing);
    taken.negate();
    sum.add(ExactSum::from_bytes(taken.to_bytes()));
    ASSERT_EQ(sum.to_bytes(), sum_of(kept).to_bytes());
  }
}

TEST(ExactSum, GivesTheVarianceOfLargeValuesThatAreCloseTogether) {
  ExactSum sum;
  ExactSum squares;
  for (const double value : {0x1p70, 0x1p70 + 0x1p18, 0x1p70 + 0x1p19}) {
    sum.add(value);
    squares.add_product(value, value);
  }
  EXPECT_EQ(scaled_variance(sum, squares, 3), 6 * 0x1p36);
}

TEST(ExactSum, RefusesDamagedBytes) {
  for (const std::string& bytes : {std::string(), std::string("\x80"), "\x21" + std::string(16, 'x')}) {
    EXPECT_THROW(ExactSum::from_bytes(bytes), Error);
  }
}

TEST(SumFunctions, AnAverageFromItsPartsIsDuckDBsToTheLastBit) {
  test::World world;
  Session session(world.context);
  for (const char* value : {"hash(i) % 1000003", "(hash(i) % 1000003 * 0.01)::DECIMAL(15, 2)"}) {
    EXPECT_EQ(one_row(session, fmt::format("SELECT count(*) FILTER (theirs = ours) FROM ("
                                           "SELECT avg(x) AS theirs, floeline_average(sum(x), count(x)) AS ours "
                                           "FROM (SELECT i, {} AS x FROM range(350000) t(i)) GROUP BY i // 7)",
                                           value)),
              "50000");
  }
}

}  // namespace
}  // namespace floeline::sql
