#include "data/columns/conform.h"

#include <numeric>

#include <arrow/array/array_dict.h>

#include "data/json_rows.h"
#include "data/write/partitioner.h"
#include "support/world.h"

namespace floeline::data {
namespace {

using iceberg::Value;
using test::array_from_text;
using test::batch_from_text;
using test::fails_with;
using test::fields_from_text;
using test::same_batch;
using ::testing::ElementsAre;

exec::Batch as_column(const exec::Array& array) {
  return arrow::RecordBatch::Make(arrow::schema({{"c", array->type()}}), array->length(), {array});
}

std::vector<std::int64_t> rows_in(const std::vector<Misfit>& misfits) {
  std::vector<std::int64_t> rows;
  for (const Misfit& misfit : misfits) {
    rows.push_back(misfit.row);
  }
  return rows;
}

TEST(Conformer, KeepsWhatFitsExactlyAndReportsTheRest) {
  using namespace arrow;
  const struct {
    std::shared_ptr<DataType> type;
    std::string input;
    std::string target;
    std::string kept;
    std::vector<std::int64_t> misfits;
  } cases[] = {
      {int64(), "[1, 3000000000, null, -2147483648, -2147483649]", "int", "[1, null, -2147483648]", {1, 4}},
      {uint64(), "[9223372036854775807, 9223372036854775808]", "long", "[9223372036854775807]", {1}},
      {uint8(), "[255]", "int", "[255]"},
      {int8(), "[-128]", "decimal(5,2)", R"(["-128.00"])"},
      {decimal128(38, 0), R"(["-5", "9223372036854775808"])", "long", "[-5]", {1}},
      {decimal128(9, 3), R"(["1.250", "1.255", "100.000"])", "decimal(4,2)", R"(["1.25"])", {1, 2}},
      {decimal256(50, 45), R"(["-2.000000000000000000000000000000000000000000000"])", "int", "[-2]"},
      {decimal128(20, 19), R"(["0.1000000000000000000", "0.1000000000000000001"])", "double", "[0.1]", {1}},
      {int64(), "[9007199254740993, 4611686018427387904]", "double", "[4611686018427387904]", {0}},
      {int32(), "[16777216, 16777217]", "float", "[16777216]", {1}},
      {float64(), "[0.1, 0.123456789, 1e300, NaN, -Inf, -0.0]", "float", "[0.1, NaN, -Inf, -0.0]", {1, 2}},
      {float64(), "[2.0, 2.5, NaN, 9223372036854775808]", "long", "[2]", {1, 2, 3}},
      {float64(), "[0.1, 0.125, Inf]", "decimal(9,2)", R"(["0.10"])", {1, 2}},
      {utf8(), R"(["12", "1.0", "1e3", "1.5", "", "1x", "-+1", "."])", "int", "[12, 1, 1000]", {3, 4, 5, 6, 7}},
      {utf8(), R"(["0", "007", "+7", "-07"])", "long", "[0]", {1, 2, 3}},
      {utf8(), R"(["0.5", "007.10", "+1.5"])", "double", "[0.5]", {1, 2}},
      {utf8(), R"(["1.5", "nan", "1e999", "x"])", "double", "[1.5, NaN]", {2, 3}},
      {utf8(), R"(["TRUE", "0", null, "yes"])", "boolean", "[true, false, null]", {3}},
      {utf8(), R"(["1970-01-03", "1970-01-03T01:00", "2023-02-29"])", "date", "[2]", {1, 2}},
      {utf8(), R"(["1970-01-01T01:00:01+01:00", "1970-01-01 00:00:00.0000001"])", "timestamptz", "[1000000]", {1}},
      {utf8(), R"(["00:00:01.5", "25:00:00"])", "time", "[1500000]", {1}},
      {utf8(), R"(["ab", "abc"])", "fixed[2]", R"(["ab"])", {1}},
      {utf8_view(), R"(["a string longer than twelve", null])", "string", R"(["a string longer than twelve", null])"},
      {large_binary(), "[\"\xc3\", \"\xa9\", \"\xc3\xa9\"]", "string", "[\"\xc3\xa9\"]", {0, 1}},
      {timestamp(TimeUnit::NANO), "[-1000, -1001]", "timestamptz", "[-1]", {1}},
      {timestamp(TimeUnit::SECOND, "Asia/Tokyo"), "[1, 9223372036855]", "timestamp", "[1000000]", {1}},
      {date32(), "[-1, 200000]", "timestamp_ns", "[-86400000000000]", {1}},
      {date64(), "[-86400000]", "date", "[-1]"},
      {null(), "[null]", "list<int>", "[null]"},
      {int32(), "[null, 1]", "unknown", "[null]", {1}},
      {fixed_size_list(int64(), 2),
       "[[1, 2], null, [3, 4000000000], [5, 6]]",
       "list<int>",
       "[[1,2], null, [5,6]]",
       {2}},
      {large_list(utf8()), R"([[], ["x", "y"], [], ["1"]])", "list<int>", "[[], [], [1]]", {1}},
      {list_view(int8()), "[[1], null, [2, 3]]", "list<long>", "[[1], null, [2, 3]]"},
      {map(utf8(), int64()), R"([[["1", 2]], [["k", 2]], null])", "map<int, int>", "[[[1, 2]], null]", {1}},
      {struct_({{"B", int8()}, {"x", utf8()}}), R"([[1, "x"], null])", "struct<a: int, b: int>", "[[null, 1], null]"},
  };
  for (const auto& [type, input, target, kept, expected_misfits] : cases) {
    SCOPED_TRACE(type->ToString() + " to " + target);
    const auto fields = fields_from_text("c: " + target);
    // Behind another value, so that every offset is in use.
    const exec::Batch batch = as_column(array_from_text(type, "[null, " + input.substr(1))->Slice(1));
    std::vector<Misfit> misfits;
    const exec::Batch result = Conformer(*batch->schema(), fields).conform(batch, misfits);
    EXPECT_TRUE(same_batch(result, as_column(array_from_text(to_arrow(fields[0].type), kept))));
    EXPECT_EQ(rows_in(misfits), expected_misfits);
  }
}

TEST(Conformer, ReadsUuidsFromDictionaryText) {
  const exec::Batch batch = as_column(std::make_shared<arrow::DictionaryArray>(
      arrow::dictionary(arrow::int8(), arrow::utf8()), array_from_text(arrow::int8(), "[1, 0, null]"),
      array_from_text(arrow::utf8(), R"(["30313233-3435-3637-3839-6a6B6c6d6e6f", "nonsense"])")));
  std::vector<Misfit> misfits;
  const exec::Batch result = Conformer(*batch->schema(), fields_from_text("c: uuid")).conform(batch, misfits);
  ASSERT_THAT(rows_in(misfits), ElementsAre(0));
  EXPECT_EQ(misfits[0].reason, "column c: 'nonsense' does not fit uuid");
  EXPECT_EQ(value_at(*result->column(0), 0), Value("0123456789jklmno"));
  EXPECT_EQ(value_at(*result->column(0), 1), Value());
}

TEST(Conformer, ChecksRequiredFieldsOnlyWhereTheirParentExists) {
  auto fields = fields_from_text("s: struct<a: int>, l: list<int>, d: struct<x: int>");
  fields[0].type.fields[0].required = true;
  fields[1].type.fields[0].required = true;
  fields[2].write_default = "{}";
  fields[2].type.fields[0].write_default = "7";
  const auto input = to_arrow(std::span(fields).first(2));
  const exec::Batch batch = batch_from_text(input, "[[null, null], [[null], [null]], [[1], [2, null]], [[1], [2]]]");
  const Conformer conformer(*input, fields);
  std::vector<Misfit> misfits;
  EXPECT_TRUE(same_batch(conformer.conform(batch, misfits),
                         batch_from_text(to_arrow(fields), "[[null, null, [7]], [[1], [2], [7]]]")));
  EXPECT_THAT(rows_in(misfits), ElementsAre(1, 2));
  EXPECT_TRUE(fails_with(ErrorKind::Input, "column s.a: NULL", [&] { std::ignore = conformer.conform(batch); }));
}

TEST(Conformer, CopiesNothingThatFitsAlready) {
  const auto fields = fields_from_text("s: string, t: timestamptz");
  const exec::Batch batch = batch_from_text(to_arrow(fields_from_text("s: string, t: timestamp")), R"([["a", 1]])");
  const exec::Batch result = Conformer(*batch->schema(), fields).conform(batch);
  EXPECT_EQ(result->column_data(0)->buffers, batch->column_data(0)->buffers);
  EXPECT_EQ(result->column_data(1)->buffers, batch->column_data(1)->buffers);
}

TEST(Conformer, RefusesInputThatCanNeverFit) {
  auto fields = fields_from_text("id: long");
  fields[0].required = true;
  const auto refuses = [&](const std::string& text, const exec::SchemaPtr& input) {
    return fails_with(ErrorKind::Input, text, [&] { Conformer(*input, fields); });
  };
  EXPECT_TRUE(refuses("Column id is date32", arrow::schema({{"id", arrow::date32()}})));
  EXPECT_TRUE(refuses("lacks the required column id", arrow::schema({{"other", arrow::int64()}})));
  EXPECT_TRUE(refuses("more than once", arrow::schema({{"ID", arrow::int64()}, {"Id", arrow::int64()}})));
}

TEST(ArrowTypes, FindsTheNarrowestType) {
  const auto found = [](const std::shared_ptr<arrow::DataType>& type, int version) {
    return iceberg::to_string(from_arrow(arrow::Field("c", type), version));
  };
  EXPECT_EQ(found(arrow::uint32(), 2), "long");
  EXPECT_EQ(found(arrow::uint64(), 2), "decimal(20, 0)");
  EXPECT_EQ(found(arrow::large_list(arrow::null()), 2), "list<string>");
  EXPECT_EQ(found(arrow::timestamp(arrow::TimeUnit::NANO, "CET"), 2), "timestamptz");
  EXPECT_EQ(found(arrow::timestamp(arrow::TimeUnit::NANO), 3), "timestamp_ns");
  EXPECT_TRUE(fails_with(ErrorKind::Unsupported, "Column c", [&] { found(arrow::month_interval(), 3); }));
}

TEST(ArrowTypes, RepeatsNestedDefaults) {
  const iceberg::Type type = fields_from_text("m: map<string, list<date>>")[0].type;
  EXPECT_TRUE(same_batch(as_column(repeat_default(type, R"({"keys": ["a"], "values": [["1970-01-02", null]]})", 2)),
                         as_column(array_from_text(to_arrow(type), R"([[["a", [1, null]]], [["a", [1, null]]]])"))));
  EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "default", [&] { repeat_default(type, R"({"keys": ["a"]})", 1); }));
}

/// Few distinct values in each column, on both sides of the epoch.
struct RandomRows {
  explicit RandomRows(std::uint64_t seed) {
    SeededRandom random(seed);
    const std::vector<std::string> texts = {"", "a", "ab", "é", "éé", "éa"};
    const std::vector<double> reals = {0.0, -0.0, NAN, 1.5};
    std::vector<exec::Array> arrays;
    for (int row = 0; row < 400; ++row) {
      const std::int64_t n = static_cast<std::int64_t>(random.below(41)) - 20;
      const Value row_values[] = {n * 1024, n * 2048 * 86'400'000'000 / 16 - static_cast<std::int64_t>(random.below(2)),
                                  texts[random.below(texts.size())], reals[random.below(reals.size())],
                                  iceberg::Int128{n}};
      for (std::size_t column = 0; column < values.size(); ++column) {
        values[column].push_back(random.below(8) == 0 ? Value() : row_values[column]);
      }
    }
    for (std::size_t column = 0; column < values.size(); ++column) {
      arrays.push_back(array_of(schema.fields[column].type, values[column]));
    }
    batch = arrow::RecordBatch::Make(to_arrow(schema.fields), 400, arrays);
  }

  [[nodiscard]] Value transformed(iceberg::FieldId id, const iceberg::Transform& transform, std::int32_t row) const {
    return transform.apply(schema.find(id)->type, values[id - 1][row]);
  }

  iceberg::Schema schema{.fields = fields_from_text("i: int, t: timestamptz, s: string, f: double, d: decimal(9,2)")};
  std::array<std::vector<Value>, 5> values;
  exec::Batch batch;
};

TEST(Partitioner, GroupsAsTheTransformsDoRowByRow) {
  const RandomRows rows(1);
  const std::vector<std::vector<std::string>> specs = {{},
                                                       {"month(t)"},
                                                       {"day(t)", "i"},
                                                       {"year(t)", "truncate(1, s)", "f"},
                                                       {"hour(t)"},
                                                       {"bucket(4, s)", "bucket(3, i)", "truncate(10, d)"},
                                                       {"s"}};
  for (const auto& terms : specs) {
    const iceberg::PartitionSpec spec = iceberg::parse_partition_spec(rows.schema, terms);
    std::map<std::string, std::vector<std::int32_t>> expected;
    for (std::int32_t row = 0; row < rows.batch->num_rows(); ++row) {
      iceberg::Partition partition;
      for (const auto& field : spec.fields) {
        partition.push_back(rows.transformed(field.source_id, field.transform, row));
      }
      expected[iceberg::partition_key(0, partition)].push_back(row);
    }
    std::map<std::string, std::vector<std::int32_t>> actual;
    for (const PartitionRows& group : group_by_partition(rows.batch, rows.schema, spec)) {
      actual[iceberg::partition_key(0, group.partition)] = group.rows;
    }
    EXPECT_EQ(actual, expected) << ::testing::PrintToString(terms);
  }
}

TEST(Partitioner, SortsAsAStableSortDoes) {
  const RandomRows rows(2);
  const std::vector<std::string> terms = {"f desc nulls first", "truncate(1, s) asc nulls last", "year(t) desc"};
  const iceberg::SortOrder order = iceberg::parse_sort_order(rows.schema, terms);
  std::vector<std::int32_t> expected(rows.batch->num_rows());
  std::ranges::iota(expected, 0);
  std::ranges::stable_sort(expected, [&](std::int32_t left_row, std::int32_t right_row) {
    for (const auto& field : order.fields) {
      const Value left = rows.transformed(field.source_id, field.transform, left_row);
      const Value right = rows.transformed(field.source_id, field.transform, right_row);
      if (iceberg::is_null(left) != iceberg::is_null(right)) {
        return iceberg::is_null(left) == field.nulls_first;
      }
      if (const auto result = iceberg::compare(left, right); result != 0) {
        return (result < 0) != field.descending;
      }
    }
    return false;
  });
  EXPECT_EQ(sorted_rows(rows.batch, rows.schema, order), expected);
}

}  // namespace
}  // namespace floeline::data
