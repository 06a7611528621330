// The paths that read a few rows of a large file, against reading all of it.

#include "base/text.h"
#include "data/file_fixture.h"
#include "data/merge/row_locator.h"
#include "exec/encoded_rows.h"

namespace floeline::data {
namespace {

constexpr std::int32_t kScatteredFileRows = 6000;

struct LargeFile : test::FileFixture {
  LargeFile() : FileFixture("id: long, name: string, kind: string, place: struct<x: int>, tags: list<int>") {
    metadata->properties = {{"write.parquet.page-row-limit", "50"},
                            {"write.parquet.bloom-filter-enabled.column.name", "true"},
                            {"write.parquet.bloom-filter-ndv.column.name", "2000"}};
    world.context.tuning.row_group_rows = 2000;
    std::vector<std::string> lines;
    lines.reserve(kScatteredFileRows);
    for (std::int32_t row = 0; row < kScatteredFileRows; ++row) {
      lines.push_back(fmt::format(R"([{}, "{}", {}, {{"x": {}}}, [{}]])", row, fingerprint(std::to_string(row)).hex(),
                                  row % 7 == 0 ? "null" : fmt::format(R"("kind {}")", row % 3), row, row));
    }
    all = rows("[" + join(lines) + "]");
    files = write(all);
  }

  /// With the bytes that it took.
  std::pair<exec::Batch, std::int64_t> measure(const std::vector<iceberg::Field>& columns,
                                               const RowSelection& selection) {
    const std::int64_t before = world.events.data_bytes_read;
    const exec::Batch batch = read(files, columns, selection);
    return {batch, world.events.data_bytes_read - before};
  }

  exec::Batch all;
  std::vector<iceberg::DataFile> files;
};

TEST(ScatteredRows, AreThoseOfAWholeRead) {
  LargeFile file;
  SeededRandom random(1);
  for (int round = 0; round < 40; ++round) {
    const auto only = std::make_shared<iceberg::PositionSet>();
    const auto except = std::make_shared<iceberg::PositionSet>();
    for (std::uint64_t count = 1 + random.below(round % 2 == 0 ? 20 : 400); count > 0; --count) {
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

TEST(RowLocator, GivesThePositionsOfKeysWithinItsMemory) {
  LargeFile file;
  const std::vector<std::int32_t> rows = {0, 17, 5999};
  const std::vector<std::uint64_t> hashes = exec::EncodedRows({exec::take(file.all->column(1), rows)}).hashes();
  std::vector<iceberg::LiveFile> files = {{.file = file.files.front()}};

  const test::World small(1, 1, 100'000);
  RowLocator cramped(small.context);
  EXPECT_THAT(cramped.narrow(file.table, {file.fields()[1]}, hashes, files), ::testing::ElementsAre(nullptr));
  EXPECT_EQ(cramped.memory_bytes(), 0);

  RowLocator locator(file.world.context);
  EXPECT_THAT(locator.narrow(file.table, {file.fields()[1]}, hashes, files).at(0)->between(0, kScatteredFileRows),
              ::testing::ElementsAre(0, 17, 5999));
  EXPECT_GT(locator.memory_bytes(), 0);
  EXPECT_TRUE(locator.narrow(file.table, {file.fields()[1]}, {12345}, files).empty());
  // The table has no snapshot, so the file counts as gone.
  locator.narrow(file.table, {file.fields()[1]}, hashes, files);
  EXPECT_EQ(locator.memory_bytes(), 0);
}

}  // namespace
}  // namespace floeline::data
