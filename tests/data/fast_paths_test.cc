// Code that we wrote for speed, against Arrow's or the plainest way to the same result.

#include <set>

#include <arrow/array/builder_binary.h>
#include <arrow/compute/api_vector.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include "base/bytes.h"
#include "base/text.h"
#include "data/columns/extremes.h"
#include "data/json_rows.h"
#include "data/parquet/parquet_batches.h"
#include "exec/batch_ops.h"
#include "support/world.h"

namespace floeline::data {
namespace {

/// Every length at which copying or comparing changes its method, from so few bytes that many values share a start.
exec::Array random_texts(Random& random, std::int64_t rows, std::uint64_t nulls_in_ten) {
  constexpr std::array kBytes = {'\0', 'a', '\xFF'};
  const std::uint64_t longest = std::array{3, 12, 80, 3000}.at(random.below(4));
  arrow::BinaryBuilder texts;
  for (std::int64_t row = 0; row < rows; ++row) {
    std::string text(random.below(longest), '\0');
    std::ranges::generate(text, [&] { return kBytes.at(random.below(8) == 0 ? random.below(3) : 0); });
    exec::check(random.below(10) < nulls_in_ten ? texts.AppendNull() : texts.Append(text));
  }
  return exec::unwrap(texts.Finish());
}

std::shared_ptr<arrow::Buffer> as_parquet(const exec::Batch& rows, std::int64_t group_rows,
                                          parquet::WriterProperties::Builder& properties) {
  const auto file = exec::unwrap(arrow::io::BufferOutputStream::Create());
  exec::check(parquet::arrow::WriteTable(*exec::unwrap(arrow::Table::FromRecordBatches({rows})),
                                         arrow::default_memory_pool(), file, group_rows, properties.build()));
  return exec::unwrap(file->Finish());
}

std::unique_ptr<parquet::arrow::FileReader> arrow_reader_of(const std::shared_ptr<arrow::Buffer>& file) {
  return exec::unwrap(
      parquet::arrow::OpenFile(std::make_shared<arrow::io::BufferReader>(file), arrow::default_memory_pool()));
}

/// Few or many different numbers, as any type that is stored in an INT32, an INT64 or a float.
exec::Array random_numbers(Random& random, std::int64_t rows, const std::shared_ptr<arrow::DataType>& type) {
  const std::uint64_t variety = std::array{1, 5, 2000}.at(random.below(3));
  const std::uint64_t nulls_in_ten = random.below(2) * random.below(11);
  std::vector<std::string> values(rows);
  std::ranges::generate(values, [&]() -> std::string {
    const auto number = static_cast<std::int64_t>(random.below(variety)) - 2;
    if (random.below(10) < nulls_in_ten) {
      return "null";
    }
    return type->id() == arrow::Type::DECIMAL128 ? fmt::format(R"("{}.25")", number) : std::to_string(number);
  });
  return test::array_from_text(type, "[" + join(values) + "]");
}

exec::Batch random_columns(Random& random, std::int64_t rows) {
  arrow::FieldVector fields = {arrow::field("required", arrow::binary(), false), arrow::field("text", arrow::binary())};
  std::vector<exec::Array> columns = {random_texts(random, rows, 0), random_texts(random, rows, random.below(11))};
  for (const auto& type : {arrow::int16(), arrow::int32(), arrow::int64(), arrow::float32(), arrow::float64(),
                           arrow::date32(), arrow::timestamp(arrow::TimeUnit::MICRO), arrow::decimal128(9, 2),
                           arrow::decimal128(18, 2), arrow::decimal128(30, 2)}) {
    fields.push_back(arrow::field(fmt::format("number {}", fields.size()), type));
    columns.push_back(random_numbers(random, rows, type));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), rows, columns);
}

TEST(FlatColumns, AreReadAsArrowReadsThem) {
  SeededRandom random(1);
  for (int round = 0; round < 100; ++round) {
    const auto rows = static_cast<std::int64_t>(1 + random.below(round % 10 == 0 ? 9000 : 600));
    const std::int64_t group_rows = round % 10 == 0 ? 3000 : 200;
    parquet::WriterProperties::Builder properties;
    properties.enable_store_decimal_as_integer()
        ->max_rows_per_page(static_cast<std::int64_t>(1 + random.below(group_rows)))
        ->compression(round % 3 == 0 ? parquet::Compression::ZSTD : parquet::Compression::UNCOMPRESSED)
        ->data_page_version(random.below(2) == 0 ? parquet::ParquetDataPageVersion::V1
                                                 : parquet::ParquetDataPageVersion::V2);
    if (const std::uint64_t encodings = random.below(4); encodings == 0) {
      properties.disable_dictionary();
    } else if (encodings == 1) {
      // A dictionary that fills up is followed by plain pages.
      properties.dictionary_pagesize_limit(100)->write_batch_size(20);
    } else if (encodings == 2) {
      properties.disable_dictionary()
          ->encoding("required", parquet::Encoding::DELTA_LENGTH_BYTE_ARRAY)
          ->encoding("text", parquet::Encoding::DELTA_BYTE_ARRAY)
          ->encoding("number 4", parquet::Encoding::DELTA_BINARY_PACKED)
          ->encoding("number 6", parquet::Encoding::BYTE_STREAM_SPLIT);
    }
    const auto reader = arrow_reader_of(as_parquet(random_columns(random, rows), group_rows, properties));
    reader->set_batch_size(static_cast<std::int64_t>(1 + random.below(2 * group_rows)));
    const std::vector<int> groups = rows > 2 * group_rows ? std::vector{0, 2} : std::vector{0};
    for (const std::vector<int>& leaves : {std::vector{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, {1}, {9, 2, 0}}) {
      const auto ours = exec::unwrap(exec::unwrap(read_batches(*reader, groups, leaves))->ToRecordBatches());
      const auto arrows = exec::unwrap(exec::unwrap(reader->GetRecordBatchReader(groups, leaves))->ToRecordBatches());
      ASSERT_EQ(ours.size(), arrows.size());
      for (std::size_t i = 0; i < ours.size(); ++i) {
        ASSERT_TRUE(test::same_batch(ours[i], arrows[i])) << "round " << round;
      }
    }
  }
}

TEST(FlatColumns, RefuseAnIndexBeyondTheDictionary) {
  parquet::WriterProperties::Builder properties;
  const auto rows =
      test::batch_from_text(arrow::schema({arrow::field("n", arrow::int32(), false)}), "[[7], [8], [9], [7]]");
  std::string file = as_parquet(rows, 4, properties)->ToString();
  // Two bits for each index, in one group of eight: 0, 1, 2, 0.
  const std::size_t indices = file.find("\x02\x03\x24");
  ASSERT_NE(indices, std::string::npos);
  file[indices + 2] = '\xE4';
  const auto reader = arrow_reader_of(arrow::Buffer::FromString(file));
  const auto batches = exec::unwrap(read_batches(*reader, {0}, {0}));
  EXPECT_THAT([&] { std::ignore = batches->Next(); },
              testing::ThrowsMessage<std::exception>(testing::HasSubstr("not in its column's dictionary")));
}

TEST(FlatColumns, RefuseALengthThatLeavesItsPage) {
  parquet::WriterProperties::Builder properties;
  properties.disable_dictionary();
  const std::string whole =
      as_parquet(test::batch_from_text(arrow::schema({{"text", arrow::utf8()}}), R"([["first"], ["second"]])"), 2,
                 properties)
          ->ToString();
  // The first leaves no room for the next length.
  for (const std::uint32_t length : {13U, 16U, 0xFFFF'FFFFU}) {
    std::string damaged = whole;
    damaged.replace(whole.find(std::string(bytes_of(std::uint32_t{5})) + "first"), 4, bytes_of(length));
    const auto reader = arrow_reader_of(arrow::Buffer::FromString(damaged));
    const auto batches = exec::unwrap(read_batches(*reader, {0}, {0}));
    EXPECT_THROW(std::ignore = batches->Next(), std::exception);
  }
}

TEST(Texts, AreTakenAsArrowTakesThem) {
  SeededRandom random(2);
  for (int round = 0; round < 100; ++round) {
    const exec::Array texts = random_texts(random, 60, round % 2)->Slice(10);
    std::vector<std::int32_t> indices(random.below(100));
    std::ranges::generate(indices, [&] { return static_cast<std::int32_t>(random.below(50)); });
    const exec::Array taken = exec::take(texts, indices);
    exec::check(taken->ValidateFull());
    EXPECT_TRUE(taken->Equals(
        exec::unwrap(arrow::compute::Take(*texts, *exec::int64_array({indices.begin(), indices.end()})))));
  }
}

TEST(Texts, HaveTheExtremesThatSortingFinds) {
  SeededRandom random(3);
  for (int round = 0; round < 2000; ++round) {
    const auto texts = std::static_pointer_cast<arrow::BinaryArray>(random_texts(random, 6, 2)->Slice(1));
    std::set<std::string_view> sorted;
    for (const auto text : *texts) {
      text ? void(sorted.insert(*text)) : void();
    }
    const Extremes found = extremes_of(*texts);
    ASSERT_EQ(found.least < 0, sorted.empty());
    if (!sorted.empty()) {
      EXPECT_EQ(texts->GetView(found.least), *sorted.begin());
      EXPECT_EQ(texts->GetView(found.greatest), *sorted.rbegin());
    }
  }
}

}  // namespace
}  // namespace floeline::data
