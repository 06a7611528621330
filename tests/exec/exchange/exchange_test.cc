#include <map>

#include <arrow/array/array_base.h>
#include <arrow/json/from_string.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "exec/arrow_status.h"
#include "exec/batch_bytes.h"
#include "exec/batch_ops.h"
#include "exec/encoded_rows.h"
#include "exec/exchange/batch_store.h"
#include "exec/exchange/bloom_filter.h"
#include "exec/exchange/key_index.h"
#include "support/world.h"

namespace floeline::exec {
namespace {

Array array(const std::shared_ptr<arrow::DataType>& type, const std::string& json) {
  return unwrap(arrow::json::ArrayFromJSONString(type, json));
}

class UnderMemoryLimit : public testing::TestWithParam<std::int64_t> {
 protected:
  test::World world_{1, 3, GetParam()};
};

INSTANTIATE_TEST_SUITE_P(NoneSomeAndAll, UnderMemoryLimit, testing::Values(1, 200'000, 1 << 30));

TEST_P(UnderMemoryLimit, AnExchangeGivesEachRecordOnceInItsKeysBucket) {
  HashExchange exchange(world_.context, 32);
  const auto value_of = [](std::size_t i) { return std::string(i % 997 == 0 ? 50'000 : i % 7, 'v'); };
  world_.pool.for_each(20, [&](std::size_t task) {
    HashExchange::Writer writer(exchange);
    for (std::size_t i = task * 500; i < (task + 1) * 500; ++i) {
      const std::string key = std::to_string(i);
      writer.add({.hash = hash_key(key), .key = key, .value = value_of(i)});
    }
  });
  exchange.finish();

  std::map<std::size_t, int> seen;
  std::vector<std::uint64_t> hashes;
  for (std::size_t bucket = 0; bucket < exchange.bucket_count(); ++bucket) {
    for (const Record& record : exchange.load(bucket).records) {
      const std::size_t i = std::stoul(std::string(record.key));
      EXPECT_EQ(slot_of(hash_key(record.key), 32), bucket);
      EXPECT_EQ(record.value, value_of(i));
      ++seen[i];
      hashes.push_back(record.hash);
    }
  }
  EXPECT_EQ(seen.size(), 10'000);
  EXPECT_EQ(hashes.size(), 10'000);
  EXPECT_EQ(BloomFilter(world_.context, exchange).select(hashes).size(), 10'000);
}

TEST_P(UnderMemoryLimit, StoredSlicesComeBackAsTheyWere) {
  const auto type = arrow::struct_({arrow::field("tags", arrow::list(arrow::utf8()))});
  const Batch batch = arrow::RecordBatch::Make(arrow::schema({arrow::field("s", type)}), 4,
                                               {array(type, R"([[["a"]], null, [[null, "bc"]], [null]])")});
  BatchStore store(world_.context, batch->schema());
  const std::vector<StoredBatch> slices = store.put_slices(batch, std::array<std::int64_t, 2>{1, 3});
  EXPECT_EQ(slices[0].in_memory == nullptr, GetParam() == 1);
  EXPECT_TRUE(store.get(slices[0])->Equals(*batch->Slice(0, 1)));
  EXPECT_TRUE(store.get(slices[1])->Equals(*batch->Slice(1)));
}

TEST_P(UnderMemoryLimit, PackedBatchesComeBackFromAnyOffset) {
  const Batch batch = arrow::RecordBatch::Make(arrow::schema({arrow::field("n", arrow::int64())}), 3,
                                               {array(arrow::int64(), "[1, null, 3]")});
  const std::string first = serialize_batch(batch->Slice(0, 1), Packing::Lz4)->ToString();
  const std::string second = serialize_batch(batch->Slice(1), Packing::Lz4)->ToString();
  const std::array<SpillFile::Extent, 2> messages{
      {{1, std::ssize(first)}, {std::ssize(first) + 3, std::ssize(second)}}};
  BatchStore store(world_.context, batch->schema());
  // So that the spill file does not begin with them.
  store.put(batch);
  const std::vector<StoredBatch> stored =
      store.put_packed(arrow::Buffer::FromString("x" + first + "xx" + second), messages);
  EXPECT_EQ(stored[0].packed == nullptr, GetParam() == 1);
  EXPECT_TRUE(store.get(stored[0])->Equals(*batch->Slice(0, 1)));
  EXPECT_TRUE(store.get(stored[1])->Equals(*batch->Slice(1)));
}

TEST(BloomFilter, StopsNearlyAllAbsentKeys) {
  test::World world;
  HashExchange exchange(world.context, 32);
  std::vector<std::uint64_t> absent;
  {
    HashExchange::Writer writer(exchange);
    for (std::int64_t i = 0; i < 100'000; ++i) {
      writer.add({.hash = hash_key(bytes_of(i))});
      absent.push_back(hash_key(bytes_of(-i - 1)));
    }
  }
  exchange.finish();
  EXPECT_LT(BloomFilter(world.context, exchange).select(absent).size(), 1000);
}

TEST(KeyIndex, NeverMatchesOnAHashAlone) {
  std::vector<std::string> keys;
  for (int i = 0; i < 100; ++i) {
    keys.push_back(std::to_string(i));
  }
  KeyIndex index;
  for (std::uint32_t i = 0; i < keys.size(); ++i) {
    EXPECT_EQ(index.insert(42, keys[i]), i);
  }
  EXPECT_EQ(index.find(42, "57"), 57);
  EXPECT_EQ(index.find(42, "100"), std::nullopt);
}

/// Every row differs from every other, in ways that a careless encoding would miss.
std::vector<std::vector<Array>> distinct_rows() {
  const auto& text = arrow::utf8();
  return {
      {array(text, R"(["", null, "a", "\u0000"])")},
      {array(arrow::int64(), "[0, null, -1, 1]")},
      {array(arrow::boolean(), "[true, false, null]")},
      {array(arrow::binary(), R"(["", null, "\u0000", "\u0001"])")},
      {array(text, R"(["a", "ab", "", null, "", null])"), array(text, R"(["bc", "c", null, "", "", null])")},
      {array(arrow::list(text), R"([null, [], [null], [""], ["", ""], ["a", "b"], ["ab"]])")},
      {array(arrow::list(arrow::list(arrow::int32())), "[[[1], [2]], [[1, 2]], [[1, 2], []], [[], [1, 2]], [null]]")},
      {array(arrow::struct_({arrow::field("a", arrow::int32())}), "[null, [null], [0]]")},
      {array(arrow::map(text, text), R"([null, [], [["a", null]], [["a", ""]], [["", "a"]]])")},
  };
}

TEST(EncodedRows, AreEqualExactlyWhenTheRowsAreHoweverTheyAreSliced) {
  for (const std::vector<Array>& columns : distinct_rows()) {
    const EncodedRows whole(columns);
    for (std::int64_t row = 0; row < whole.size(); ++row) {
      std::vector<Array> slices;
      for (const Array& column : columns) {
        slices.push_back(column->Slice(row, 1));
      }
      const EncodedRows alone(slices);
      for (std::int64_t other = 0; other < whole.size(); ++other) {
        EXPECT_EQ(alone[0] == whole[other], row == other)
            << columns[0]->type()->ToString() << " " << row << " " << other;
      }
    }
  }
}

TEST(SortableBytes, FollowTheOrderOfTheValues) {
  for (const Array& ascending :
       {array(arrow::int64(), "[null, -9223372036854775808, -256, -1, 0, 255, 256]"),
        array(arrow::float64(), "[null, -Inf, -1.5, -1e-300, 0, 1e-300, 2, Inf, NaN]"),
        array(arrow::decimal128(20, 1), R"([null, "-300.0", "-0.1", "0.0", "25.6"])"),
        array(arrow::utf8(), R"([null, "", "a", "ab", "é"])"), array(arrow::boolean(), "[null, false, true]")}) {
    std::vector<std::string> keys(ascending->length());
    for (std::int64_t row = 0; row < ascending->length(); ++row) {
      append_sortable(keys[row], *ascending, row);
    }
    EXPECT_EQ(std::ranges::adjacent_find(keys, std::greater_equal()), keys.end()) << ascending->type()->ToString();
  }
}

}  // namespace
}  // namespace floeline::exec
