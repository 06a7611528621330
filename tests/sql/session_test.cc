#include <mutex>

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/type.h>

#include "exec/arrow_status.h"
#include "exec/batch_ops.h"
#include "sql/sql_support.h"

namespace floeline::sql {
namespace {

using test::fails_with;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// Calls `on_open` with the columns of each split that is opened.
class Spy final : public exec::RowSource {
 public:
  Spy(exec::RowSourcePtr rows, std::function<void(std::span<const int>)> on_open)
      : rows_(std::move(rows)), on_open_(std::move(on_open)) {}

  [[nodiscard]] exec::SchemaPtr schema() const override { return rows_->schema(); }
  [[nodiscard]] std::int64_t estimated_rows() const override { return rows_->estimated_rows(); }
  [[nodiscard]] std::size_t split_count() const override { return rows_->split_count(); }
  [[nodiscard]] exec::BatchStream open(std::size_t split, std::span<const int> columns) const override {
    const std::scoped_lock lock(mutex_);
    on_open_(columns);
    return rows_->open(split, columns);
  }

 private:
  exec::RowSourcePtr rows_;
  std::function<void(std::span<const int>)> on_open_;
  mutable std::mutex mutex_;
};

class SessionTest : public ::testing::Test {
 protected:
  exec::RowSourcePtr numbers(int count) {
    return materialize(session, fmt::format("SELECT i AS a, i % 7 AS b, 'n' || i AS c FROM range({}) t(i)", count));
  }

  test::World world;
  Session session{world.context};
};

TEST_F(SessionTest, EveryTypeComesBackFromSlicedBatches) {
  const std::pair<std::string, std::string> cases[] = {
      {"i % 3 = 0", "bool"},
      {"(i % 100 - 50)::TINYINT", "int32"},
      {"i::USMALLINT", "int32"},
      {"-i::INTEGER", "int32"},
      {"i::UINTEGER", "int64"},
      {"i << 40", "int64"},
      {"18446744073709551615::UBIGINT - i::UBIGINT", "decimal128(20, 0)"},
      {"-(i::HUGEINT << 100)", "decimal128(38, 0)"},
      {"(i / 3)::FLOAT", "float"},
      {"i / 7", "double"},
      {"(-i / 100)::DECIMAL(4, 2)", "decimal128(4, 2)"},
      {"(-i / 8)::DECIMAL(9, 3)", "decimal128(9, 3)"},
      {"(-i)::DECIMAL(18, 10)", "decimal128(18, 10)"},
      {"(-i)::DECIMAL(38, 30)", "decimal128(38, 30)"},
      {"DATE '1969-01-01' + i::INT", "date32[day]"},
      {"TIME '00:00:00' + to_microseconds(i)", "time64[us]"},
      {"make_timestamp(i - 99)", "timestamp[us]"},
      {"make_timestamp(i * 1000000)::TIMESTAMP_S", "timestamp[us]"},
      {"make_timestamptz(i)", "timestamp[us, tz=UTC]"},
      {"make_timestamp_ns(i)", "timestamp[ns]"},
      {"to_days(i::INT) + to_microseconds(i)", "month_day_nano_interval"},
      {"repeat('é', i % 20)", "string"},
      {"(['a', 'bb'])[i % 2 + 1]::ENUM('a', 'bb')", "string"},
      {"to_json(i)", "string"},
      {"unhex(md5(i::VARCHAR))", "binary"},
      {"md5(i::VARCHAR)::UUID", "extension<arrow.uuid>"},
      {"range(i % 9)", "list<element: int64>"},
      {"[[repeat('x', i % 30), NULL], NULL, []]", "list<element: list<element: string>>"},
      {"{a: i, b: {c: [nullif(i % 3, 0)]}}", "struct<a: int64, b: struct<c: list<element: int64>>>"},
      {"[{a: i % 2 = 0}, NULL]", "list<element: struct<a: bool>>"},
      {"MAP {'k' || i: [i], 'z': NULL}", "map<string, list<element: int64>>"},
  };
  world.context.tuning.batch_rows = 3001;
  for (const auto& [expression, type] : cases) {
    SCOPED_TRACE(expression);
    const auto select =
        fmt::format("SELECT i, CASE WHEN i % 5 <> 1 THEN {} END AS v FROM range(4000) t(i)", expression);
    std::vector<exec::Batch> slices;
    for (const exec::Batch& batch : batches_of(session, select)) {
      ASSERT_TRUE(batch->ValidateFull().ok()) << batch->ValidateFull().ToString();
      EXPECT_EQ(batch->column(1)->type()->ToString(), type);
      slices.append_range(std::array{batch->Slice(0, 13), batch->Slice(13)});
    }
    EXPECT_TRUE(session.describe(select)->Equals(*slices[0]->schema()));
    session.bind({"", "t"}, exec::rows_of(slices[0]->schema(), slices));
    EXPECT_EQ(rows_of_query(session, "FROM t", RowOrder::Arrival), rows_of_query(session, select));
  }
}

TEST_F(SessionTest, TextsOfEveryLengthEqualDuckDbsOwn) {
  const std::string text = "repeat(chr(97 + (i % 26)::INT), i % 17)";
  session.bind({"", "texts"}, materialize(session, fmt::format("SELECT i, {} AS t FROM range(3000) r(i)", text)));
  EXPECT_EQ(session.query(fmt::format("FROM texts WHERE t <> {}", text))(), nullptr);
}

TEST_F(SessionTest, ArraysBecomeLists) {
  session.bind({"", "t"}, materialize(session, "SELECT array_value(i, NULL) AS v FROM range(3000) t(i)"));
  EXPECT_EQ(one_row(session, "SELECT sum(v[1]), count(v[2]), min(len(v)) FROM t"), "4498500, 0, 2");
}

TEST_F(SessionTest, ReadsTypesThatDuckDbLacks) {
  const auto array = [](const std::shared_ptr<arrow::DataType>& type, const std::string& bytes) {
    return arrow::MakeArray(arrow::ArrayData::Make(type, 2, {nullptr, arrow::Buffer::FromString(bytes)}, 0));
  };
  const exec::Array nanos =
      array(arrow::timestamp(arrow::TimeUnit::NANO, "UTC"), std::string(8, 0) + '\7' + std::string(7, 0));
  const exec::Array hidden = exec::unwrap(arrow::StructArray::Make(
      {exec::int64_array({1, 2})}, std::vector<std::string>{"m"}, arrow::Buffer::FromString("\1")));
  exec::Batch batch = arrow::RecordBatch::Make(arrow::schema({}), 2, std::vector<exec::Array>());
  batch = exec::append_column(batch, "f", array(arrow::fixed_size_binary(3), "abcdef"));
  batch = exec::append_column(batch, "n", std::make_shared<arrow::NullArray>(2));
  batch = exec::append_column(exec::append_column(batch, "N", nanos), "s", hidden);
  session.bind({"", "t"}, exec::rows_of(batch->schema(), {batch->Slice(1)}));
  EXPECT_EQ(one_row(session, "SELECT f, n, epoch_ns(N_1), s.m FROM t"), "def, NULL, 7, NULL");
}

TEST_F(SessionTest, OpensOnlyTheColumnsThatAQueryNeeds) {
  std::vector<int> opened;
  session.bind({"", "t"}, std::make_shared<Spy>(numbers(10), [&](auto columns) { opened.assign_range(columns); }));
  EXPECT_EQ(one_row(session, "SELECT max(c) FROM t"), "n9");
  EXPECT_THAT(opened, ElementsAre(2));
  EXPECT_EQ(one_row(session, "SELECT count(*) FROM t"), "10");
  EXPECT_THAT(opened, IsEmpty());
}

TEST_F(SessionTest, ScansASourceAgainForEachUse) {
  world.context.tuning.batch_rows = 100;
  session.bind({"", "t"}, numbers(5000));
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(one_row(session, "SELECT count(*), max(y.c) FROM t x JOIN t y ON x.a = y.a + 1"), "4999, n999");
  }
}

TEST_F(SessionTest, KeepsArrivalOrderInFullBatches) {
  world.context.tuning.batch_rows = 700;
  session.bind({"", "t"}, numbers(30'000));
  world.context.tuning.batch_rows = 12'345;
  const auto batches = batches_of(session, "SELECT a FROM t", RowOrder::Arrival);
  ASSERT_EQ(batches.size(), 3);
  EXPECT_EQ(batches[1]->num_rows(), 12'345);
  EXPECT_TRUE(exec::concatenate(batches)->column(0)->Equals(exec::counting_array(0, 30'000)));
  EXPECT_THAT(batches_of(session, "FROM t WHERE a < 0"), IsEmpty());
}

TEST_F(SessionTest, BindsQualifiedAndAwkwardNames) {
  int count = 0;
  for (const std::string qualifier : {"", "changes", "raw", "raw.b", "a.b", "a", "default", "x\"y'", "a.b.c"}) {
    const RelationName name{qualifier, "T"};
    session.bind(name, numbers(++count));
    EXPECT_EQ(one_row(session, "SELECT count(*) FROM " + name.to_sql()), std::to_string(count));
  }
  EXPECT_EQ(one_row(session, "SELECT (SELECT count(*) FROM a.b.t), (SELECT count(*) FROM a.t)"), "5, 6");
  for (const std::string qualifier : {"main", "memory", "temp"}) {
    session.bind({qualifier, "in_" + qualifier}, numbers(2));
    EXPECT_EQ(one_row(session, fmt::format("SELECT count(*) FROM {0}.in_{0}", qualifier)), "2");
    EXPECT_TRUE(fails_with(ErrorKind::Config, "cannot tell", [&] { session.bind({qualifier, "t"}, numbers(1)); }));
  }
  EXPECT_TRUE(fails_with(ErrorKind::Config, "reserves", [&] { session.bind({"system", "t"}, numbers(1)); }));

  session.define({"changes", "t"}, "SELECT c FROM t -- the bare one");
  session.bind({"", "t"}, materialize(session, "SELECT 1.5 AS c"));
  EXPECT_EQ(one_row(session, "FROM changes.t"), "1.5");
}

TEST_F(SessionTest, QuotedTextStaysText) {
  const std::string text("a'\"\\\0--;", 8);
  EXPECT_EQ(one_row(session, "SELECT " + quote_literal(text)), text);
  EXPECT_EQ(session.describe("SELECT 1 AS " + quote_identifier("a\"; b"))->field(0)->name(), "a\"; b");
}

TEST_F(SessionTest, ErrorsHaveTheirKindAndDuckDbsWords) {
  session.bind({"", "videos"}, numbers(100'000));
  const std::tuple<std::string, ErrorKind, std::string> cases[] = {
      {"SELEC 1", ErrorKind::Config, "LINE 1: SELEC 1\n"},
      {"FROM vidoes", ErrorKind::Config, "Did you mean \"videos\""},
      {"SELECT d FROM videos", ErrorKind::Config, "\"d\" not found"},
      {"CREATE TABLE x (a INT)", ErrorKind::Config, "one SELECT"},
      {"SELECT ?", ErrorKind::Config, "parameters"},
      {"SELECT '1'::BIT AS bits", ErrorKind::Unsupported, "column bits"},
      {"SELECT c::INT FROM videos", ErrorKind::Input, "Could not convert"},
      {"SELECT c::INT FROM videos", ErrorKind::Input, "use TRY_CAST"},
      {"FROM videos LIMIT 'a'", ErrorKind::Config, "Could not convert"},
      {"SELECT if(i < 3000000, i, error('late')) FROM range(4000000) t(i)", ErrorKind::Input, "late"},
      {"SELECT (1::HUGEINT << 126) + (1::HUGEINT << 125)", ErrorKind::Input, "38 digits"},
  };
  for (const auto& [select, kind, text] : cases) {
    EXPECT_TRUE(fails_with(kind, text, [&] { batches_of(session, select); })) << select;
  }
  EXPECT_TRUE(
      fails_with(ErrorKind::Config, "LINE 1: SELECT d", [&] { session.define({"", "v"}, "SELECT d FROM videos"); }));
  EXPECT_EQ(one_row(session, "SELECT count(*), current_setting('TimeZone') FROM videos"), "100000, UTC");
}

TEST_F(SessionTest, ASourcesErrorArrivesAsItWas) {
  world.context.tuning.batch_rows = 10'000;
  int opens = 0;
  session.bind({"", "t"}, std::make_shared<Spy>(numbers(500'000), [&](auto) {
                 if (++opens % 50 == 0) {
                   throw Error(ErrorKind::Corrupt, "Bad page").with_hint("Restore the file.");
                 }
               }));
  for (const std::string select : {"FROM t", "SELECT sum(a) FROM t"}) {
    EXPECT_TRUE(fails_with(ErrorKind::Corrupt, "Restore the file", [&] { batches_of(session, select); }));
  }
}

TEST_F(SessionTest, AStreamCanBeDroppedOrInterrupted) {
  EXPECT_NE(session.query("FROM range(1000000000000)")(), nullptr);
  session.bind({"", "t"}, std::make_shared<Spy>(numbers(10), [&](auto) { world.stop_requested = true; }));
  EXPECT_TRUE(fails_with(ErrorKind::Interrupted, "Stopped",
                         [&] { batches_of(session, "SELECT sum(hash(a + i)) FROM t, range(1000000000000) r(i)"); }));
  world.stop_requested = false;
  EXPECT_EQ(one_row(session, "SELECT 1"), "1");
}

TEST(SessionSpillTest, SpillsIntoAFolderThatItRemoves) {
  const test::TempFolder folder;
  test::World world(1, 1, std::int64_t{100} << 20);
  world.context.spill_dir = folder / "spill";
  {
    Session session(world.context);
    EXPECT_EQ(one_row(session, "SELECT 1"), "1");
    EXPECT_TRUE(std::filesystem::is_empty(folder / "spill"));
    EXPECT_NE(session.query("SELECT i, i + 1, i + 2, i + 3 FROM range(2000000) t(i) ORDER BY hash(i)")(), nullptr);
    EXPECT_FALSE(std::filesystem::is_empty(folder / "spill"));
  }
  EXPECT_TRUE(std::filesystem::is_empty(folder / "spill"));
}

}  // namespace
}  // namespace floeline::sql
