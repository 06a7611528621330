// Scans that are tested for keys, against reading every row.

#include "data/large_file.h"
#include "data/scan/table_scan.h"
#include "data/scan/wanted_keys.h"
#include "exec/exchange/key_set.h"

namespace floeline::data {
namespace {

/// The rows that a scan gives when it is tested for keys, with the bytes that it took.
std::pair<exec::Batch, std::int64_t> rows_with_keys(LargeFile& file, const exec::Batch& keys,
                                                    const std::vector<int>& key_columns,
                                                    const std::vector<int>& columns) {
  const std::int64_t before = file.world.events.data_bytes_read;
  const TableScan scan(file.world.context, file.table, file.metadata->schema(), {{.file = file.files.front()}},
                       {.test = test_for_keys(*exec::rows_of(keys->schema(), {keys}), key_columns, INT64_MAX)});
  std::vector<exec::Batch> batches = {exec::select_columns(file.all->Slice(0, 0), columns)};
  for (std::size_t split = 0; split < scan.split_count(); ++split) {
    exec::BatchStream stream = scan.open(split, columns);
    while (const exec::Batch batch = stream()) {
      batches.push_back(batch);
    }
  }
  return {exec::concatenate(batches), file.world.events.data_bytes_read - before};
}

TEST(PassingRows, AreThoseOfAWholeReadThatHaveAKey) {
  LargeFile file;
  SeededRandom random(3);
  const std::vector<std::vector<int>> key_columns = {{0}, {1}, {2}, {2, 0}};
  const std::vector<std::vector<int>> wanted_columns = {{0, 1, 2, 3, 4}, {4, 0}, {0}, {}};
  for (int round = 0; round < 64; ++round) {
    file.world.context.tuning.batch_rows = static_cast<std::int64_t>(1 + random.below(3000));
    file.world.context.tuning.batch_bytes = std::int64_t{4000} << random.below(8);
    const std::vector<int>& key = key_columns[round % 4];
    const std::vector<int>& columns = wanted_columns[round / 4 % 4];
    std::vector<std::int32_t> rows(1 + random.below(random.below(2) == 0 ? 3 : 3000));
    std::ranges::generate(rows, [&] { return static_cast<std::int32_t>(random.below(kScatteredFileRows)); });
    const exec::Batch keys = exec::take(exec::select_columns(file.all, key), rows);
    exec::KeySet set;
    set.add(exec::EncodedRows(keys->columns()));
    const auto passing = set.select(exec::EncodedRows(exec::columns_of(file.all, key)));
    ASSERT_TRUE(test::same_batch(rows_with_keys(file, keys, key, columns).first,
                                 exec::take(exec::select_columns(file.all, columns), passing)));
  }
}

TEST(PassingRows, CostTheTestedColumnOnce) {
  LargeFile file;
  const exec::Batch names = exec::select_columns(file.all, std::array{1});
  EXPECT_EQ(rows_with_keys(file, names, {1}, {1}).second, file.measure({file.fields()[1]}, {}).second);
}

TEST(WantedKeys, PassWhatAHashTableFinds) {
  const std::vector<std::string> lists = {"[[3]]", "[[-1], [0], [70]]", "[[null], [5]]",
                                          "[[-2147483648], [5], [2147483647]]", "[[64], [900000000]]"};
  std::vector<std::string> lines = {"[null]", "[-2147483648]", "[2147483647]", "[900000000]"};
  for (int value = -200; value < 200; ++value) {
    lines.push_back(fmt::format("[{}]", value));
  }
  for (const auto& type : {arrow::int32(), arrow::int64(), arrow::date32()}) {
    const exec::SchemaPtr schema = arrow::schema({{"key", type}});
    const exec::Batch rows = test::batch_from_text(schema, "[[3], " + join(lines) + "]")->Slice(1);
    for (const std::string& list : lists) {
      const exec::Batch keys = test::batch_from_text(schema, list);
      exec::KeySet set;
      set.add(exec::EncodedRows(keys->columns()));
      EXPECT_EQ(test_for_keys(*exec::rows_of(schema, {keys}), {0}, INT64_MAX).value().select(rows),
                set.select(exec::EncodedRows(rows->columns())));
      EXPECT_FALSE(test_for_keys(*exec::rows_of(schema, {keys}), {0}, 10));
    }
  }
}

}  // namespace
}  // namespace floeline::data
