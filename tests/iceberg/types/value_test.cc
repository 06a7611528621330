// Values, transforms, bounds and pruning.

#include <chrono>
#include <cmath>

#include "iceberg/metadata/metrics_mode.h"
#include "iceberg/planning/expression.h"
#include "iceberg/types/calendar.h"
#include "iceberg/types/value_text.h"
#include "support/world.h"

namespace floeline::iceberg {
namespace {

using namespace std::string_literals;
using Op = Expression::Op;
using test::fails_with;

constexpr Op kComparisons[] = {Op::Lt, Op::LtEq, Op::Gt, Op::GtEq, Op::Eq, Op::NotEq};

Value value_of(std::string_view type, std::string_view text) { return value_from_text(parse_type(type), text).value(); }
Value integer(std::int64_t number) { return number; }

// SQL's answer, with DuckDB's order of floats.
bool passes(const Value& row, Op op, const Value& literal) {
  const auto without_negative_zero = [](const Value& value) { return value == Value(0.0) ? Value(0.0) : value; };
  const auto order = compare(without_negative_zero(row), without_negative_zero(literal));
  const bool answers[] = {order < 0, order <= 0, order > 0, order >= 0, order == 0, order != 0};
  return !is_null(row) && answers[std::to_underlying(op) - std::to_underlying(Op::Lt)];
}

TEST(Value, HasIcebergsOrder) {
  const std::vector<std::vector<Value>> ascending = {
      {{}, -double{INFINITY}, -1.0, -0.0, 0.0, double{INFINITY}, -double{NAN}}, {{}, ""s, "a"s, "z"s, "\xC3\xA9"s}};
  for (const auto& values : ascending) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      for (std::size_t j = 0; j < values.size(); ++j) {
        EXPECT_TRUE(compare(values[i], values[j]) == (i <=> j)) << i << " " << j;
      }
    }
  }
}

TEST(Value, HasTheSpecifiedBytes) {
  const std::tuple<const char*, Value, std::string> cases[] = {
      {"boolean", true, "\1"},
      {"int", integer(-2), "\xFE\xFF\xFF\xFF"},
      {"long", integer(1), "\1\0\0\0\0\0\0\0"s},
      {"float", 1.0, "\0\0\x80\x3F"s},
      {"decimal(38, 2)", Int128{0}, "\0"s},
      {"decimal(38, 2)", Int128{127}, "\x7F"},
      {"decimal(38, 2)", Int128{128}, "\0\x80"s},
      {"decimal(38, 2)", Int128{-128}, "\x80"},
      {"decimal(38, 2)", Int128{-129}, "\xFF\x7F"},
      {"decimal(38, 2)", -(Int128{1} << 126), "\xC0" + std::string(15, '\0')},
      {"uuid", value_of("uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
       "\xF7\x9C\x3E\x09\x67\x7C\x4B\xBD\xA4\x79\x3F\x34\x9C\xB7\x85\xE7"},
  };
  for (const auto& [type, value, bytes] : cases) {
    EXPECT_EQ(to_bytes(parse_type(type), value), bytes) << type;
    EXPECT_TRUE(from_bytes(parse_type(type), bytes) == value) << type;
  }
}

TEST(Value, ReadsBoundsFromBeforeAPromotionAndNoOthers) {
  const std::tuple<const char*, std::string, Value> cases[] = {
      {"long", "\xFE\xFF\xFF\xFF", integer(-2)},
      {"double", "\0\0\x80\x3F"s, 1.0},
      {"timestamp", "\1\0\0\0"s, integer(86'400'000'000)},
      {"timestamp_ns", "\xFF\xFF\xFF\x7F", {}},
      {"decimal(9, 2)", "\xFF\xFF\xFF\x80", Int128{-128}},
      {"decimal(9, 2)", "", {}},
      {"long", "abc", {}},
      {"uuid", "abc", {}},
  };
  for (const auto& [type, bytes, value] : cases) {
    EXPECT_TRUE(from_bytes(parse_type(type), bytes) == value) << type;
  }
}

TEST(Value, ReadsAndShowsText) {
  const std::tuple<const char*, const char*, Value> cases[] = {
      {"date", "2024-02-29", integer(19'782)},
      {"date", "+10000-01-01", integer(2'932'897)},
      {"date", "-0001-12-31", integer(-719'529)},
      {"time", "00:00:00.012345", integer(12'345)},
      {"timestamp", "1969-12-31T23:59:59.999999", integer(-1)},
      {"timestamptz", "1970-01-01T00:00:01+00:00", integer(1'000'000)},
      {"timestamp_ns", "1677-09-21T00:12:43.145224192", integer(INT64_MIN)},
      {"decimal(9, 2)", "-0.05", Int128{-5}},
      {"decimal(4, 2)", "14.20", Int128{1420}},
      {"binary", "00ff", "\0\xFF"s},
  };
  for (const auto& [type, text, value] : cases) {
    EXPECT_TRUE(value_of(type, text) == value) << text;
    EXPECT_EQ(to_display(parse_type(type), value), text);
  }
  EXPECT_TRUE(value_of("decimal(12, 10)", "1E-10") == Value(Int128{1}));
  EXPECT_TRUE(value_of("time", "00:01") == integer(60'000'000));
  for (const auto& [type, text] : {std::pair{"date", "2023-02-29"},
                                   {"date", "2023-00-01"},
                                   {"date", ""},
                                   {"time", "24:00"},
                                   {"time", "00:00:00.0000001"},
                                   {"timestamp_ns", "2263-01-01T00:00"},
                                   {"decimal(3, 2)", "10.00"},
                                   {"decimal(3, 2)", "0.001"},
                                   {"fixed[2]", "00"},
                                   {"binary", "0g"},
                                   {"binary", "0"}}) {
    EXPECT_FALSE(value_from_text(parse_type(type), text)) << text;
  }
}

TEST(Calendar, AgreesWithTheStandardLibrary) {
  for (int days = -1'000'000; days < 1'000'000; days += 37) {
    const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
    const CivilDate expected{int{date.year()}, unsigned{date.month()}, unsigned{date.day()}};
    ASSERT_EQ(civil_from_days(days), expected);
    ASSERT_EQ(days_from_civil(expected), days);
  }
}

TEST(Transform, BucketsByTheSpecificationsHashes) {
  EXPECT_EQ(Transform::parse("bucket[2147483647]").apply_to_integer(TypeId::Int, 34), 2017239379);
  EXPECT_EQ(Transform::parse("bucket[2147483647]").apply_to_integer(TypeId::Long, 34), 2017239379);
  const std::tuple<const char*, const char*, std::int32_t> cases[] = {
      {"decimal(9, 2)", "14.20", -500754589},
      {"date", "2017-11-16", -653330422},
      {"time", "22:31:08", -662762989},
      {"timestamp", "2017-11-16T22:31:08", -2047944441},
      {"timestamp", "2017-11-16T22:31:08.000001", -1207196810},
      {"timestamptz", "2017-11-16T14:31:08-08:00", -2047944441},
      {"timestamp_ns", "2017-11-16T22:31:08.000001001", -1207196810},
      {"timestamptz_ns", "2017-11-16T14:31:08.000001001-08:00", -1207196810},
      {"string", "iceberg", 1210000089},
      {"uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340},
      {"fixed[4]", "00010203", -188683207},
      {"binary", "00010203", -188683207},
  };
  for (const auto& [type, text, hash] : cases) {
    const Value bucket = Transform::parse("bucket[2147483647]").apply(parse_type(type), value_of(type, text));
    EXPECT_EQ(std::get<std::int64_t>(bucket), hash & INT32_MAX) << text;
  }
}

TEST(Transform, RoundsDownAndWrapsAsJavaDoes) {
  const std::tuple<const char*, const char*, Value, Value> cases[] = {
      {"truncate[10]", "int", integer(-1), integer(-10)},
      {"truncate[10]", "int", integer(INT32_MIN), integer(2147483646)},
      {"truncate[10]", "long", integer(INT64_MIN), integer(9223372036854775806)},
      {"truncate[50]", "decimal(9, 2)", Int128{1065}, Int128{1050}},
      {"truncate[50]", "decimal(9, 2)", Int128{-1}, Int128{-50}},
      {"truncate[2]", "string", "é😀x"s, "é😀"s},
      {"truncate[1]", "binary", "é"s, "\xC3"s},
      {"year", "date", integer(-1), integer(-1)},
      {"year", "date", integer(-365), integer(-1)},
      {"month", "date", integer(-32), integer(-2)},
      {"month", "timestamptz", value_of("timestamp", "2017-12-01T00:00"), integer(575)},
      {"day", "timestamp_ns", integer(-1), integer(-1)},
      {"hour", "timestamp", integer(-3'600'000'000), integer(-1)},
      {"hour", "timestamp", integer(-3'600'000'001), integer(-2)},
      {"void", "int", integer(1), {}},
      {"bucket[4]", "string", {}, {}},
  };
  for (const auto& [transform, type, value, expected] : cases) {
    EXPECT_TRUE(Transform::parse(transform).apply(parse_type(type), value) == expected) << transform << " " << type;
    EXPECT_EQ(Transform::parse(transform).to_string(), transform);
  }
}

TEST(Bounds, AShortenedUpperBoundIsRoundedUpOrLeftOut) {
  const std::tuple<const char*, std::string, std::string, std::optional<std::string>> cases[] = {
      {"string", "ab", "ab", "ab"},
      {"string", "abc", "ab", "ac"},
      {"string", "é\u00FFx", "é\u00FF", "é\u0100"},
      {"string", "a\x7Fx", "a\x7F", "a\u0080"},
      {"string", "a\uD7FFx", "a\uD7FF", "a\uE000"},
      {"string", "a\uFFFFx", "a\uFFFF", "a\U00010000"},
      {"string", "a\U0010FFFFx", "a\U0010FFFF", "b"},
      {"string", "\U0010FFFF\U0010FFFFx", "\U0010FFFF\U0010FFFF", std::nullopt},
      {"binary", "\1\xFF\1", "\1\xFF", "\2"},
      {"binary", "\xFF\xFF\1", "\xFF\xFF", std::nullopt},
      {"fixed[3]", "abc", "abc", "abc"},
  };
  ColumnStats stats;
  for (const auto& [type, value, lower, upper] : cases) {
    set_bounds(stats, parse_type(type), {.length = 2}, value, value);
    EXPECT_EQ(stats.lower_bound, lower);
    EXPECT_EQ(stats.upper_bound, upper);
  }
  set_bounds(stats, parse_type("double"), {}, {}, double{NAN});
  EXPECT_EQ(stats, ColumnStats());
  set_bounds(stats, parse_type("int"), {.kind = MetricsMode::Kind::Counts}, integer(1), integer(2));
  EXPECT_EQ(stats, ColumnStats());
}

TEST(MightMatch, IsExactForOneRowAndKeepsWhatIsUnknown) {
  const Value values[] = {-double{INFINITY}, -1.0, -0.0, 0.0, 5.0, double{INFINITY}, double{NAN}};
  for (const Op op : kComparisons) {
    for (const Value& literal : values) {
      const auto matches = [&](const ColumnRange& range) {
        return might_match({op, 1, literal}, [&](FieldId) { return range; });
      };
      for (const Value& row : values) {
        const bool nan = std::isnan(std::get<double>(row));
        EXPECT_EQ(matches({nan ? Value() : row, nan ? Value() : row, false, nan, !nan}), passes(row, op, literal));
        // Without a NaN count, bounds do not rule out a NaN. Old writers also left NaN in the bounds themselves.
        EXPECT_GE(matches({1.0, 1.0}), nan && passes(row, op, literal));
        EXPECT_GE(matches({double{NAN}, -5.0}), passes(row, op, literal));
        EXPECT_GE(matches({}), passes(row, op, literal));
      }
      EXPECT_FALSE(matches({.may_hold_nan = false, .may_hold_others = false}));
    }
  }
}

TEST(MightMatch, CombinesColumnsAndDistrustsReversedBounds) {
  const auto range_of = [](FieldId id) { return ColumnRange{integer(id), integer(2), false, false}; };
  const Expression yes{Op::Eq, 1, integer(1)};
  const Expression no{Op::Eq, 2, integer(1)};
  EXPECT_FALSE(might_match(Expression::all_of({yes, no}), range_of));
  EXPECT_TRUE(might_match(Expression::any_of({{Op::IsNull, 2}, no, yes}), range_of));
  EXPECT_TRUE(might_match({Op::Eq, 3, integer(9)}, range_of));
  EXPECT_EQ(Expression::all_of({{}, {}}).op, Op::True);
  EXPECT_EQ(Expression::any_of({}).op, Op::False);
}

bool keeps(const char* transform, const char* type, Op op, const Value& literal, const Value& partition) {
  const Schema schema{.fields = {{.id = 1, .name = "c", .type = parse_type(type)}}};
  const PartitionSpec spec{.fields = {{1, 1000, "p", Transform::parse(transform)}}};
  return might_match(project_to_partitions({op, 1, literal}, spec, schema),
                     [&](FieldId) { return ColumnRange{partition, partition, false, false}; });
}

TEST(Projection, KeepsEveryPartitionWithAMatchingRow) {
  // The transform, the column's type, and its type when the row was written.
  const std::tuple<const char*, const char*, const char*> cases[] = {{"identity", "long", "int"},
                                                                     {"bucket[3]", "long", "int"},
                                                                     {"truncate[10]", "int", "int"},
                                                                     {"truncate[10]", "long", "int"},
                                                                     {"truncate[7]", "long", "long"},
                                                                     {"truncate[2147483647]", "long", "int"},
                                                                     {"year", "date", "date"},
                                                                     {"month", "timestamp", "timestamp"},
                                                                     {"day", "timestamp_ns", "timestamp_ns"},
                                                                     {"hour", "timestamp", "timestamp"},
                                                                     {"hour", "timestamp_ns", "timestamp_ns"}};
  std::vector<std::int64_t> edges = {INT64_MIN, INT64_MIN + 1, INT64_MIN + 9, INT64_MAX};
  for (const std::int64_t centre :
       {0L, 10L, -365L, -3'600'000'000L, 3'600'000'000L, long{INT32_MIN}, long{INT32_MAX}}) {
    edges.insert(edges.end(), {centre - 1, centre, centre + 1});
  }
  for (const auto& [transform, type, written_as] : cases) {
    const Type written = parse_type(written_as);
    for (const std::int64_t row : edges) {
      if (from_bytes(written, to_bytes(written, row)) != integer(row)) {
        continue;
      }
      const Value partition = Transform::parse(transform).apply(written, row);
      for (const std::int64_t literal : edges) {
        for (const Op op : kComparisons) {
          ASSERT_TRUE(!passes(row, op, literal) || keeps(transform, type, op, literal, partition))
              << transform << " " << type << " row " << row << " op " << static_cast<int>(op) << " literal " << literal;
        }
      }
    }
  }
}

TEST(Projection, PrunesTightlyButAllowsForOldWriters) {
  const Value midnight = value_of("timestamp", "1970-01-03T00:00");
  EXPECT_FALSE(keeps("day", "timestamp", Op::Lt, midnight, integer(2)));
  EXPECT_FALSE(keeps("day", "timestamp", Op::GtEq, midnight, integer(1)));
  EXPECT_FALSE(keeps("hour", "timestamp", Op::GtEq, midnight, integer(47)));
  EXPECT_FALSE(keeps("truncate[10]", "int", Op::Gt, integer(9), integer(0)));
  EXPECT_FALSE(keeps("truncate[2]", "string", Op::Eq, "abc"s, "ac"s));
  EXPECT_TRUE(keeps("truncate[2]", "string", Op::Gt, "abc"s, "ab"s));
  EXPECT_FALSE(keeps("bucket[4]", "int", Op::IsNull, {}, integer(1)));
  EXPECT_TRUE(keeps("zorder", "int", Op::IsNull, {}, integer(1)));
  for (const Op op : {Op::Eq, Op::LtEq}) {
    EXPECT_TRUE(keeps("month", "date", op, integer(-1), integer(0)));
    EXPECT_TRUE(keeps("day", "timestamp", op, integer(-1), integer(0)));
    EXPECT_FALSE(keeps("day", "date", op, integer(-1), integer(0)));
  }
}

TEST(Partition, HasAPathAndAKey) {
  const PartitionSpec spec{.fields = {{1, 1000, "m", Transform::parse("month")},
                                      {1, 1001, "h", Transform::parse("hour")},
                                      {2, 1002, "a/b"},
                                      {3, 1003, "n"}}};
  const std::vector<Type> types = {{TypeId::Int}, {TypeId::Int}, {TypeId::String}, {TypeId::Long}};
  EXPECT_EQ(partition_path(spec, types, {integer(660), integer(-1), "you tube/../é"s, {}}),
            "m=2025-01/h=1969-12-31-23/a%2Fb=you+tube%2F..%2F%C3%A9/n=null");
  EXPECT_LT(partition_path(spec, types, {{}, {}, std::string(1000, '/'), {}}).size(), 255);
  EXPECT_NE(partition_key(0, {"a"s, "bc"s}), partition_key(0, {"ab"s, "c"s}));
  EXPECT_NE(partition_key(0, {0.0}), partition_key(0, {-0.0}));
  EXPECT_NE(partition_key(0, {}), partition_key(1, {}));
  EXPECT_EQ(partition_key(0, {double{NAN}}), partition_key(0, {-double{NAN}}));
  EXPECT_TRUE(fails_with(ErrorKind::Internal, "spec", [&] { partition_path(spec, types, {}); }));
}

}  // namespace
}  // namespace floeline::iceberg
