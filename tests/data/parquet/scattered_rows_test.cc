// The paths that read a few rows of a large file, against reading all of it.

#include <ranges>
#include <set>

#include <arrow/io/memory.h>
#include <parquet/file_reader.h>

#include "base/bytes.h"
#include "data/large_file.h"

namespace floeline::data {
namespace {

using iceberg::Expression;

TEST(ScatteredRows, AreThoseOfAWholeRead) {
  LargeFile file;
  SeededRandom random(1);
  for (int round = 0; round < 40; ++round) {
    const auto only = std::make_shared<iceberg::PositionSet>();
    const auto except = std::make_shared<iceberg::PositionSet>();
    file.world.context.tuning.batch_rows = static_cast<std::int64_t>(1 + random.below(3000));
    for (std::uint64_t count = 1 + random.below(std::array{20, 400, 20'000}.at(round % 3)); count > 0; --count) {
      const auto position = static_cast<std::int64_t>(random.below(kScatteredFileRows));
      only->add({&position, 1});
      random.below(5) == 0 ? except->add({&position, 1}) : void();
    }
    std::vector<std::int32_t> wanted;
    for (std::int32_t row = 0; row < kScatteredFileRows; ++row) {
      only->contains(row) && !except->contains(row) ? wanted.push_back(row) : void();
    }
    EXPECT_TRUE(test::same_batch(file.read(file.files, file.fields(), {.only = only, .except = except}),
                                 exec::take(file.all, wanted)));
  }
}

TEST(ScatteredRows, CostOnlyTheirPages) {
  LargeFile file;
  const auto only = std::make_shared<iceberg::PositionSet>();
  only->add(std::array<std::int64_t, 3>{1999, 3999, 5999});
  const std::vector<iceberg::Field> names = {file.fields()[1]};
  const std::int64_t footer_bytes = file.measure(names, {.only = std::make_shared<iceberg::PositionSet>()}).second;
  EXPECT_LT((file.measure(names, {.only = only}).second - footer_bytes) * 10,
            file.measure(names, {}).second - footer_bytes);
}

TEST(ScatteredRows, AFooterIsReadOnceAndExactly) {
  LargeFile file;
  const std::string bytes = file.world.storage->read(file.files.front().path, INT32_MAX);
  const FileReader reader(file.world.context, file.table, file.metadata->schema());
  const std::int64_t before = file.world.events.data_bytes_read;
  for (int part = 0; part < 3; ++part) {
    EXPECT_EQ(reader.read(file.files.front(), {}, {.part = part, .part_count = 3})()->num_rows(), 2000);
  }
  EXPECT_EQ(file.world.events.data_bytes_read - before, load<std::int32_t>(&bytes[bytes.size() - 8]) + 8);
}

TEST(ScatteredRows, DeletedPagesAreNotRead) {
  LargeFile file;
  const auto except = std::make_shared<iceberg::PositionSet>();
  except->add(exec::int64_values(exec::counting_array(0, 5525)));
  EXPECT_TRUE(test::same_batch(file.read(file.files, file.fields(), {.except = except}), file.all->Slice(5525)));
  const std::vector<iceberg::Field> names = {file.fields()[1]};
  EXPECT_LT(file.measure(names, {.except = except}).second * 6, file.measure(names, {}).second);
}

Expression between(iceberg::FieldId id, std::int64_t least, std::int64_t greatest) {
  return Expression::all_of({{Expression::Op::GtEq, id, least}, {Expression::Op::LtEq, id, greatest}});
}

TEST(PageBounds, LeaveJustThePagesThatMayMatch) {
  LargeFile file;
  SeededRandom random(2);
  const iceberg::FieldId x = file.fields()[3].type.fields[0].id;
  for (int round = 0; round < 40; ++round) {
    file.world.context.tuning.batch_rows = static_cast<std::int64_t>(1 + random.below(300));
    std::vector<Expression> ranges;
    std::set<std::int64_t> pages;
    for (std::uint64_t count = 1 + random.below(6); count > 0; --count) {
      const auto least = static_cast<std::int64_t>(random.below(kScatteredFileRows));
      const auto greatest = least + static_cast<std::int64_t>(random.below(200));
      ranges.push_back(between(random.below(2) == 0 ? file.fields()[0].id : x, least, greatest));
      pages.insert_range(std::views::iota(least / 50, greatest / 50 + 1));
    }
    std::vector<std::int32_t> wanted;
    for (std::int32_t row = 0; row < kScatteredFileRows; ++row) {
      pages.contains(row / 50) ? wanted.push_back(row) : void();
    }
    EXPECT_TRUE(test::same_batch(file.read(file.files, file.fields(), {.filter = Expression::any_of(ranges)}),
                                 exec::take(file.all, wanted)));
  }
  const std::vector<iceberg::Field> names = {file.fields()[1]};
  EXPECT_LT(file.measure(names, {.filter = between(x, 2990, 3010)}).second * 10, file.measure(names, {}).second);
}

TEST(PageBounds, ADamagedIndexGivesAnErrorOrWholeRows) {
  LargeFile file;
  SeededRandom random(4);
  const std::string whole = file.world.storage->read(file.files.front().path, INT32_MAX);
  const auto footer =
      parquet::ReadMetaData(std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(whole)));
  for (int round = 0; round < 300; ++round) {
    const auto chunk = footer->RowGroup(0)->ColumnChunk(static_cast<int>(random.below(4)));
    const auto index = (round % 3 == 0 ? chunk->GetColumnIndexLocation() : chunk->GetOffsetIndexLocation()).value();
    std::string damaged = whole;
    damaged[index.offset + random.below(index.length)] ^= static_cast<char>(1 << random.below(8));
    const iceberg::DataFile copy{.path = fmt::format("/t/data/{}.parquet", round), .size_bytes = std::ssize(damaged)};
    file.world.storage->write(copy.path, damaged);
    try {
      const exec::Batch rows = file.read({copy}, file.fields(), {.filter = between(1, 100, 1800)});
      const std::span ids = exec::int64_values(rows->column(0));
      ASSERT_TRUE(test::same_batch(rows, exec::take(file.all, std::vector<std::int32_t>(ids.begin(), ids.end()))));
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::Corrupt);
    }
    file.world.storage->remove(copy.path);
  }
}

TEST(PageBounds, AllowForNullsAndNaNs) {
  using enum Expression::Op;
  test::FileFixture file("f: double, d: decimal(9,2), s: string");
  file.metadata->properties = {{"write.parquet.page-row-limit", "2"}};
  const auto files = file.write(file.rows(R"([[1.0, "-2.56", "a"], [NaN, "0.01", "b"], [2.0, null, "c"],
                                              [3.0, null, null], [4.0, "2.56", "e"], [5.0, null, "f"]])"));
  const std::pair<Expression, int> cases[] = {{{Gt, 1, 100.0}, 6},
                                              {{Lt, 1, 1.5}, 2},
                                              {{Eq, 2, iceberg::Int128{-256}}, 2},
                                              {{IsNull, 2}, 4},
                                              {{NotNull, 2}, 4},
                                              {{Eq, 3, std::string("d")}, 0},
                                              {Expression::all_of({{IsNull, 2}, {NotEq, 3, std::string("c")}}), 2}};
  for (const auto& [filter, rows] : cases) {
    EXPECT_EQ(file.read(files, file.fields(), {.filter = filter})->num_rows(), rows) << filter.field_id;
  }
}

TEST(ScatteredRows, BloomFiltersRuleOutRowGroups) {
  LargeFile file;
  const iceberg::Field& name = file.fields()[1];
  const auto rows_read_for = [&](const std::string& value) {
    return file
        .read(file.files, {name}, {.filter = {.op = iceberg::Expression::Op::Eq, .field_id = name.id, .value = value}})
        ->num_rows();
  };
  EXPECT_EQ(rows_read_for(fingerprint("2500").hex()), 2000);
  EXPECT_EQ(rows_read_for(fingerprint("absent").hex()), 0);
}

}  // namespace
}  // namespace floeline::data
