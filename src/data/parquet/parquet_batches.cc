#include "data/parquet/parquet_batches.h"

#include <algorithm>

#include <arrow/array/util.h>
#include <arrow/buffer_builder.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/size_statistics.h>

#include "base/bytes.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

/// Keeps a column well within one array's 32-bit offsets, however its bytes are spread over the rows.
constexpr std::int64_t kMostPlainTextBytes = std::int64_t{1} << 30;

bool is_plain_text(const parquet::ColumnChunkMetaData& chunk) {
  using enum parquet::Encoding::type;
  const auto is_plain_or_for_levels = [](auto encoding) {
    return encoding == PLAIN || encoding == RLE || encoding == BIT_PACKED;
  };
  return chunk.type() == parquet::Type::BYTE_ARRAY && !chunk.has_dictionary_page() &&
         std::ranges::contains(chunk.encodings(), PLAIN) &&
         std::ranges::all_of(chunk.encodings(), is_plain_or_for_levels);
}

/// Decodes a top-level string or binary column in PLAIN encoding, where each value is its length and its bytes.
class PlainTextColumn {
 public:
  /// Returns nothing unless the footer says that the column is PLAIN in all these row groups.
  static std::optional<PlainTextColumn> open(parquet::ParquetFileReader& file, std::span<const int> groups,
                                             const parquet::arrow::SchemaField& field) {
    if (!field.is_leaf() || !arrow::is_binary_like(field.field->type()->id())) {
      return std::nullopt;
    }
    PlainTextColumn column(file, groups, field);
    std::int64_t bytes = 0;
    std::int64_t rows = 0;
    for (const int group : groups) {
      const auto metadata = file.metadata()->RowGroup(group);
      const auto chunk = metadata->ColumnChunk(field.column_index);
      if (!is_plain_text(*chunk) || chunk->num_values() != metadata->num_rows() ||
          chunk->total_uncompressed_size() < 0 || chunk->total_uncompressed_size() > kMostPlainTextBytes - bytes) {
        return std::nullopt;
      }
      bytes += chunk->total_uncompressed_size();
      rows += metadata->num_rows();
    }
    column.bytes_per_row_ = static_cast<double>(bytes) / static_cast<double>(std::max<std::int64_t>(rows, 1));
    return column;
  }

  exec::Array read(std::int64_t rows) {
    arrow::TypedBufferBuilder<bool> validity;
    arrow::TypedBufferBuilder<std::int32_t> offsets;
    arrow::BufferBuilder bytes;
    PARQUET_THROW_NOT_OK(validity.Resize(rows));
    PARQUET_THROW_NOT_OK(offsets.Resize(rows + 1));
    PARQUET_THROW_NOT_OK(bytes.Resize(static_cast<std::int64_t>(bytes_per_row_ * static_cast<double>(rows))));
    offsets.UnsafeAppend(0);
    while (validity.length() < rows) {
      while (rows_in_page_ == 0) {
        enter_next_page();
      }
      const auto count = static_cast<int>(std::min<std::int64_t>(rows - validity.length(), rows_in_page_));
      read_from_page(std::span(offsets.mutable_data() + offsets.length(), count), bytes, validity);
      offsets.UnsafeAdvance(count);
      rows_in_page_ -= count;
    }
    const std::int64_t nulls = validity.false_count();
    arrow::BufferVector buffers(3);
    if (nulls > 0) {
      PARQUET_THROW_NOT_OK(validity.Finish(buffers.data(), /*shrink_to_fit=*/false));
    }
    PARQUET_THROW_NOT_OK(offsets.Finish(&buffers[1], /*shrink_to_fit=*/false));
    PARQUET_THROW_NOT_OK(bytes.Finish(&buffers[2], /*shrink_to_fit=*/bytes.capacity() > 2 * bytes.length()));
    return arrow::MakeArray(arrow::ArrayData::Make(field_->field->type(), rows, std::move(buffers), nulls));
  }

 private:
  PlainTextColumn(parquet::ParquetFileReader& file, std::span<const int> groups,
                  const parquet::arrow::SchemaField& field)
      : file_(&file),
        groups_(groups),
        field_(&field),
        is_optional_(file.metadata()->schema()->Column(field.column_index)->max_definition_level() > 0) {}

  /// Reads `ends.size()` rows, and sets `ends` to the offset at which each row's bytes end.
  void read_from_page(std::span<std::int32_t> ends, arrow::BufferBuilder& bytes,
                      arrow::TypedBufferBuilder<bool>& validity) {
    const auto rows = static_cast<int>(ends.size());
    is_present_.resize(is_optional_ ? rows : 0);
    if (is_optional_ && levels_->Decode(rows, is_present_.data()) != rows) {
      throw parquet::ParquetException("A page has fewer levels than values");
    }
    const std::size_t nulls = std::ranges::count(is_present_, 0);
    auto end = static_cast<std::int32_t>(bytes.length());
    decode(ends.subspan(nulls), bytes);
    if (nulls == 0) {
      validity.UnsafeAppend(rows, true);
      return;
    }
    for (std::size_t row = 0, next = nulls; row < ends.size(); ++row) {
      validity.UnsafeAppend(is_present_[row] != 0);
      ends[row] = end = is_present_[row] != 0 ? ends[next++] : end;
    }
  }

  [[gnu::flatten]] void decode(std::span<std::int32_t> ends, arrow::BufferBuilder& bytes) {
    // Copies of the members, which the compiler would otherwise reload after each store.
    std::string_view rest = values_;
    char* start = bytes.mutable_data_as<char>();
    std::int64_t size = bytes.length();
    std::int64_t capacity = bytes.capacity();
    for (std::int32_t& end : ends) {
      const std::int64_t length = rest.size() < 4 ? INT32_MAX : load<std::uint32_t>(rest.data());
      if (length > std::ssize(rest) - 4) {
        throw parquet::ParquetException("A value runs past the end of its page");
      }
      if (size + length > capacity) [[unlikely]] {
        if (size + length > kMostPlainTextBytes) {
          throw parquet::ParquetException("A column holds more bytes than the footer says");
        }
        bytes.UnsafeAdvance(size - bytes.length());
        PARQUET_THROW_NOT_OK(bytes.Reserve(length));
        start = bytes.mutable_data_as<char>();
        capacity = std::min(bytes.capacity(), kMostPlainTextBytes);
      }
      copy_bytes({rest.data() + 4, static_cast<std::size_t>(length)}, start + size);
      rest.remove_prefix(4 + length);
      size += length;
      end = static_cast<std::int32_t>(size);
    }
    bytes.UnsafeAdvance(size - bytes.length());
    values_ = rest;
  }

  void enter_next_page() {
    page_ = pages_ ? pages_->NextPage() : nullptr;
    if (!page_) {
      if (groups_.empty()) {
        throw parquet::ParquetException("A column has fewer values than the footer says");
      }
      pages_ = file_->RowGroup(groups_.front())->GetColumnPageReader(field_->column_index);
      groups_ = groups_.subspan(1);
      return;
    }
    const bool is_data =
        page_->type() == parquet::PageType::DATA_PAGE || page_->type() == parquet::PageType::DATA_PAGE_V2;
    if (!is_data || static_cast<const parquet::DataPage&>(*page_).encoding() != parquet::Encoding::PLAIN) {
      throw parquet::ParquetException("A page has an encoding that the footer does not list");
    }
    const auto& page = static_cast<const parquet::DataPage&>(*page_);
    values_ = std::string_view(*page.buffer());
    values_.remove_prefix(open_levels(page));
    rows_in_page_ = page.num_values();
  }

  /// Starts decoding the page's definition levels, and returns the number of bytes that the levels take.
  std::int64_t open_levels(const parquet::DataPage& page) {
    if (page.type() == parquet::PageType::DATA_PAGE) {
      const auto encoding = static_cast<const parquet::DataPageV1&>(page).definition_level_encoding();
      return is_optional_ ? levels_->SetData(encoding, 1, page.num_values(), page.data(), page.size()) : 0;
    }
    const auto& v2 = static_cast<const parquet::DataPageV2&>(page);
    const std::int32_t skipped = v2.repetition_levels_byte_length();
    const std::int32_t size = v2.definition_levels_byte_length();
    if (skipped < 0 || size < 0 || size > page.size() - skipped) {
      throw parquet::ParquetException("The levels run past the end of their page");
    }
    levels_->SetDataV2(size, 1, page.num_values(), page.data() + skipped);
    return skipped + size;
  }

  parquet::ParquetFileReader* file_;
  /// The row groups that have not been started yet.
  std::span<const int> groups_;
  const parquet::arrow::SchemaField* field_;
  bool is_optional_;
  double bytes_per_row_ = 0;

  std::unique_ptr<parquet::PageReader> pages_;
  std::shared_ptr<parquet::Page> page_;
  /// What is left of the page.
  std::string_view values_;
  int rows_in_page_ = 0;
  std::unique_ptr<parquet::LevelDecoder> levels_ = std::make_unique<parquet::LevelDecoder>();
  std::vector<std::int16_t> is_present_;
};

class MixedBatches final : public arrow::RecordBatchReader {
 public:
  MixedBatches(parquet::arrow::FileReader& reader, std::vector<int> groups)
      : reader_(reader), groups_(std::move(groups)) {}

  arrow::Status open(std::vector<int> leaves) {
    parquet::ParquetFileReader& file = *reader_.parquet_reader();
    for (const int group : groups_) {
      rows_left_ += file.metadata()->RowGroup(group)->num_rows();
    }
    const auto& stored = reader_.manifest().schema_fields;
    ARROW_ASSIGN_OR_RAISE(const std::vector<int> places, reader_.manifest().GetFieldIndices(leaves));
    for (const int place : places) {
      if (texts_.emplace_back(PlainTextColumn::open(file, groups_, stored[place]))) {
        std::erase(leaves, stored[place].column_index);
      }
    }
    if (!leaves.empty()) {
      ARROW_ASSIGN_OR_RAISE(others_, reader_.GetRecordBatchReader(groups_, leaves));
    }
    arrow::FieldVector fields;
    for (int other = 0; const int place : places) {
      fields.push_back(texts_[fields.size()] ? stored[place].field : others_->schema()->field(other++));
    }
    schema_ = arrow::schema(std::move(fields));
    return arrow::Status::OK();
  }

  [[nodiscard]] exec::SchemaPtr schema() const override { return schema_; }

  arrow::Status ReadNext(exec::Batch* batch) override {
    exec::Batch others;
    std::int64_t rows = std::min(rows_left_, reader_.properties().batch_size());
    if (others_) {
      ARROW_RETURN_NOT_OK(others_->ReadNext(&others));
      rows = others ? others->num_rows() : 0;
    }
    if (rows <= 0) {
      *batch = nullptr;
      return arrow::Status::OK();
    }
    std::vector<exec::Array> columns;
    for (int other = 0; std::optional<PlainTextColumn>& text : texts_) {
      columns.push_back(text ? text->read(rows) : others->column(other++));
    }
    rows_left_ -= rows;
    *batch = arrow::RecordBatch::Make(schema_, rows, std::move(columns));
    return arrow::Status::OK();
  }

 private:
  parquet::arrow::FileReader& reader_;
  std::vector<int> groups_;
  std::int64_t rows_left_ = 0;
  exec::SchemaPtr schema_;
  /// For each field, its decoder if it is PLAIN text. The other fields come from `others_`.
  std::vector<std::optional<PlainTextColumn>> texts_;
  std::unique_ptr<arrow::RecordBatchReader> others_;
};

}  // namespace

std::int64_t rows_that_fit(const Tuning& tuning, double bytes, std::int64_t rows) {
  const double row_bytes = rows > 0 ? std::max(bytes / static_cast<double>(rows), 1.0) : 1.0;
  const double fitting = static_cast<double>(tuning.batch_bytes) / row_bytes;
  return std::clamp(static_cast<std::int64_t>(fitting), std::int64_t{1}, tuning.batch_rows);
}

BatchSizer::BatchSizer(const Tuning& tuning, const parquet::FileMetaData& file, std::span<const int> groups,
                       std::span<const int> leaves)
    : tuning_(&tuning), most_rows_(tuning.batch_rows) {
  constexpr std::int64_t kTrialRows = 256;
  for (const int index : groups) {
    const auto group = file.RowGroup(index);
    double bytes = 0;
    for (const int leaf : leaves) {
      const auto chunk = group->ColumnChunk(leaf);
      auto decoded_bytes = static_cast<double>(chunk->num_values()) * sizeof(std::int64_t);
      if (chunk->type() == parquet::Type::BYTE_ARRAY) {
        const auto sizes = chunk->size_statistics();
        const auto text_bytes = sizes ? sizes->unencoded_byte_array_data_bytes : std::nullopt;
        decoded_bytes += static_cast<double>(text_bytes.value_or(0));
        // A dictionary stores a long value once, however many rows have it, so the chunk's size says little.
        width_is_known_ = width_is_known_ && (text_bytes || !chunk->has_dictionary_page());
      }
      bytes += std::max(decoded_bytes, static_cast<double>(chunk->total_uncompressed_size()));
    }
    most_rows_ = std::min(most_rows_, rows_that_fit(tuning, bytes, group->num_rows()));
  }
  rows_ = width_is_known_ ? most_rows_ : std::min(most_rows_, kTrialRows);
}

void BatchSizer::learn_from(const exec::Batch& batch) {
  if (!width_is_known_) {
    rows_ =
        std::min(most_rows_, rows_that_fit(*tuning_, static_cast<double>(exec::used_bytes(batch)), batch->num_rows()));
  }
}

arrow::Result<std::unique_ptr<arrow::RecordBatchReader>> read_batches(parquet::arrow::FileReader& reader,
                                                                      const std::vector<int>& groups,
                                                                      const std::vector<int>& leaves) {
  auto batches = std::make_unique<MixedBatches>(reader, groups);
  ARROW_RETURN_NOT_OK(batches->open(leaves));
  return batches;
}

}  // namespace floeline::data
