#include "data/parquet/cursors/flat_column.h"

#include <algorithm>
#include <array>
#include <numeric>

#include <arrow/array/util.h>
#include <arrow/buffer_builder.h>
#include <arrow/util/bitmap_ops.h>
#include <parquet/column_page.h>
#include <parquet/encoding.h>
#include <parquet/exception.h>
#include <parquet/size_statistics.h>

#include "data/parquet/cursors/flat_values.h"

namespace floeline::data {
namespace {

using parquet::ParquetException;

/// Rows are decoded in pieces whose levels, codes and values stay in the processor's nearest cache. Some loops pad
/// a short piece, since the compiler uses vector instructions only where it knows the length.
constexpr int kPieceRows = 1024;
/// Keeps a column well within one array's 32-bit offsets, however its bytes are spread over the rows.
constexpr std::int64_t kMostTextBytes = std::int64_t{1} << 30;
/// A batch is sized from the average width of its row group. It ends early in a stretch of rows that are far wider.
constexpr std::int64_t kMostUnexpectedBytes = std::int64_t{8} << 20;

constexpr auto kAllPresent = [] {
  std::array<std::int16_t, kPieceRows> levels{};
  levels.fill(1);
  return levels;
}();

/// At least the bytes of a chunk's text, if the footer tells.
std::optional<std::int64_t> text_bytes_of(const parquet::ColumnChunkMetaData& chunk) {
  using enum parquet::Encoding::type;
  if (chunk.type() != parquet::Type::BYTE_ARRAY) {
    return 0;
  }
  if (const auto sizes = chunk.size_statistics(); sizes && sizes->unencoded_byte_array_data_bytes) {
    return sizes->unencoded_byte_array_data_bytes;
  }
  const auto repeats_text = [](auto encoding) {
    return encoding == PLAIN_DICTIONARY || encoding == RLE_DICTIONARY || encoding == DELTA_BYTE_ARRAY;
  };
  return chunk.has_dictionary_page() || std::ranges::any_of(chunk.encodings(), repeats_text)
             ? std::nullopt
             : std::optional(chunk.total_uncompressed_size());
}

/// Nothing unless the column has a value for each row, and its text surely fits in an array.
std::optional<double> text_bytes_per_row(const parquet::FileMetaData& file, std::span<const int> groups, int column) {
  std::int64_t bytes = 0;
  double rows = 0;
  for (const int index : groups) {
    const auto group = file.RowGroup(index);
    const auto chunk = group->ColumnChunk(column);
    const std::int64_t more = text_bytes_of(*chunk).value_or(-1);
    if (chunk->num_values() != group->num_rows() || more < 0 || more > kMostTextBytes - bytes) {
      return std::nullopt;
    }
    bytes += more;
    rows += static_cast<double>(group->num_rows());
  }
  return static_cast<double>(bytes) / std::max(rows, 1.0);
}

class FlatColumn final : public ColumnCursor {
 public:
  FlatColumn(const parquet::ColumnDescriptor& column, std::shared_ptr<arrow::DataType> type, double text_bytes_per_row,
             std::unique_ptr<parquet::PageReader> pages, std::vector<RowRange> runs)
      : column_(column),
        type_(std::move(type)),
        text_bytes_per_row_(text_bytes_per_row),
        pages_(std::move(pages)),
        runs_(std::move(runs)),
        values_(FlatValues::make(column.physical_type(), *type_)) {}

  exec::Array read(WantedRows rows) override {
    const auto expected_bytes = static_cast<std::int64_t>(text_bytes_per_row_ * static_cast<double>(rows.size()));
    values_->start(rows.size(), expected_bytes);
    PARQUET_THROW_NOT_OK(validity_.Resize(rows.size()));
    while (rows.size() > 0 && values_->text_bytes() <= expected_bytes + kMostUnexpectedBytes) {
      skip_to(rows.first());
      const std::int64_t start = position_;
      decode_piece(rows.range.end);
      append_piece(start, rows.drop_before(position_));
    }
    const std::int64_t length = validity_.length();
    const std::int64_t nulls = length - arrow::internal::CountSetBits(validity_.data(), 0, length);
    arrow::BufferVector buffers(1);
    if (nulls > 0) {
      PARQUET_THROW_NOT_OK(validity_.Finish(buffers.data(), /*shrink_to_fit=*/false));
    }
    validity_.Reset();
    values_->finish(buffers);
    return arrow::MakeArray(arrow::ArrayData::Make(type_, length, std::move(buffers), nulls));
  }

 private:
  using Table = FlatValues::Table;

  [[nodiscard]] bool is_optional() const { return column_.max_definition_level() > 0; }

  void skip_to(std::int64_t position) {
    while (page_end_ <= position) {
      enter_next_page();
    }
    if (position_ > position) {
      throw ParquetException("No page holds a row that the footer counts");
    }
    while (position_ < position) {
      decode_piece(position);
    }
  }

  /// Decodes some of the page's rows before `end`: their levels, and the codes or values of those that are not NULL.
  void decode_piece(std::int64_t end) {
    piece_rows_ = static_cast<int>(std::min<std::int64_t>(kPieceRows, std::min(end, page_end_) - position_));
    position_ += piece_rows_;
    present_rows_ = piece_rows_;
    if (is_optional()) {
      if (levels_.Decode(piece_rows_, is_present_.data()) != piece_rows_) {
        throw ParquetException("A page has fewer levels than values");
      }
      if (const std::span levels(is_present_.data(), piece_rows_);
          std::memcmp(levels.data(), kAllPresent.data(), levels.size_bytes()) != 0) {
        std::ranges::fill(std::span(is_present_).subspan(piece_rows_), 0);
        present_rows_ = std::ranges::fold_left(is_present_, 0, std::plus());
      }
    }
    if (table_ == Table::Latest) {
      values_->decode(Table::Latest, *decoder_, present_rows_);
    } else if (present_rows_ > 0 && indices_->DecodeIndices(present_rows_, codes_.data()) != present_rows_) {
      throw ParquetException("A page has fewer values than its header says");
    }
  }

  /// Appends the picks among the piece that starts at `start`, or all of it if there are none.
  void append_piece(std::int64_t start, std::span<const std::int64_t> picks) {
    const bool has_nulls = present_rows_ < piece_rows_;
    if (table_ == Table::Latest && !has_nulls && picks.empty()) {
      values_->append_all_latest();
      validity_.UnsafeAppend(piece_rows_, true);
      return;
    }
    std::span codes(codes_.data(), piece_rows_);
    if (table_ == Table::Latest) {
      std::ranges::iota(codes.first(present_rows_), 0);
    } else {
      check_indices();
    }
    if (has_nulls) {
      spread_over_nulls(codes);
    }
    if (!picks.empty()) {
      std::ranges::transform(picks, codes.begin(), [&](std::int64_t pick) { return codes[pick - start]; });
      codes = codes.first(picks.size());
    }
    values_->append(table_, codes);
    if (has_nulls) {
      validity_.UnsafeAppend</*count_falses=*/false>(
          std::ssize(codes), [code = codes.begin()] mutable { return *code++ != FlatValues::kNullCode; });
    } else {
      validity_.UnsafeAppend(std::ssize(codes), true);
    }
  }

  void check_indices() {
    std::ranges::fill(std::span(codes_).subspan(present_rows_), 0);
    const auto size = static_cast<std::uint32_t>(dictionary_size_);
    std::uint32_t any_outside = 0;
    for (const std::int32_t code : codes_) {
      any_outside |= static_cast<std::uint32_t>(code) >= size ? 1 : 0;
    }
    if (any_outside != 0 && present_rows_ > 0) {
      throw ParquetException("A value is not in its column's dictionary");
    }
  }

  /// Moves the codes, which lie together at the front, to their rows.
  void spread_over_nulls(std::span<std::int32_t> codes) const {
    int unmoved = present_rows_;
    for (int row = piece_rows_ - 1; row >= unmoved; --row) {
      const int is_present = is_present_[row];
      unmoved -= is_present;
      // NULL's code has every bit set, so this needs no branch.
      codes[row] = codes[unmoved] | (is_present - 1);
    }
  }

  void enter_next_page() {
    page_ = pages_->NextPage();
    if (!page_) {
      throw ParquetException("A column has fewer values than the footer says");
    }
    if (page_->type() == parquet::PageType::DICTIONARY_PAGE) {
      read_dictionary(static_cast<const parquet::DictionaryPage&>(*page_));
    } else if (page_->type() == parquet::PageType::DATA_PAGE || page_->type() == parquet::PageType::DATA_PAGE_V2) {
      enter_data_page(static_cast<const parquet::DataPage&>(*page_));
    }
  }

  void read_dictionary(const parquet::DictionaryPage& page) {
    if (page.encoding() != parquet::Encoding::PLAIN && page.encoding() != parquet::Encoding::PLAIN_DICTIONARY) {
      throw ParquetException("A dictionary is not in plain encoding");
    }
    const auto decoder = parquet::MakeDecoder(column_.physical_type(), parquet::Encoding::PLAIN, &column_);
    dictionary_size_ = std::max(page.num_values(), 0);
    decoder->SetData(dictionary_size_, page.data(), page.size());
    values_->decode(Table::Dictionary, *decoder, dictionary_size_);
  }

  void enter_data_page(const parquet::DataPage& page) {
    position_ = page_end_;
    for (; position_ == run_end_ && next_run_ < runs_.size(); ++next_run_) {
      position_ = runs_[next_run_].begin;
      run_end_ = runs_[next_run_].end;
    }
    if (page.num_values() < 0 || page.num_values() > run_end_ - position_) {
      throw ParquetException("A page has more values than the footer says");
    }
    page_end_ = position_ + page.num_values();

    const std::int32_t level_bytes = open_levels(page);
    const auto encoding = page.encoding();
    const bool has_indices =
        encoding == parquet::Encoding::RLE_DICTIONARY || encoding == parquet::Encoding::PLAIN_DICTIONARY;
    table_ = has_indices ? Table::Dictionary : Table::Latest;
    decoder_ = has_indices ? nullptr : parquet::MakeDecoder(column_.physical_type(), encoding, &column_);
    parquet::Decoder& decoder = has_indices ? *indices_ : *decoder_;
    decoder.SetData(page.num_values(), page.data() + level_bytes, page.size() - level_bytes);
  }

  /// Starts decoding the page's definition levels, and returns the number of bytes that the levels take.
  std::int32_t open_levels(const parquet::DataPage& page) {
    if (page.type() == parquet::PageType::DATA_PAGE) {
      const auto encoding = static_cast<const parquet::DataPageV1&>(page).definition_level_encoding();
      return is_optional() ? levels_.SetData(encoding, 1, page.num_values(), page.data(), page.size()) : 0;
    }
    const auto& v2 = static_cast<const parquet::DataPageV2&>(page);
    const std::int32_t skipped = v2.repetition_levels_byte_length();
    const std::int32_t size = v2.definition_levels_byte_length();
    if (skipped < 0 || size < 0 || size > page.size() - skipped) {
      throw ParquetException("The levels run past the end of their page");
    }
    levels_.SetDataV2(size, 1, page.num_values(), page.data() + skipped);
    return skipped + size;
  }

  const parquet::ColumnDescriptor& column_;
  std::shared_ptr<arrow::DataType> type_;
  double text_bytes_per_row_;
  std::unique_ptr<parquet::PageReader> pages_;
  std::vector<RowRange> runs_;
  std::size_t next_run_ = 0;
  std::unique_ptr<FlatValues> values_;
  arrow::TypedBufferBuilder<bool> validity_;
  std::int32_t dictionary_size_ = 0;

  /// The next row to decode, and the ends of the page and of the run that it is in.
  std::int64_t position_ = 0;
  std::int64_t page_end_ = 0;
  std::int64_t run_end_ = 0;
  std::shared_ptr<parquet::Page> page_;
  Table table_ = Table::Latest;
  parquet::LevelDecoder levels_;
  std::unique_ptr<parquet::Decoder> decoder_;
  /// Indices are encoded alike whatever the dictionary's type.
  std::unique_ptr<parquet::DictDecoder<parquet::Int32Type>> indices_ = parquet::MakeDictDecoder<parquet::Int32Type>();

  int piece_rows_ = 0;
  int present_rows_ = 0;
  std::array<std::int16_t, kPieceRows> is_present_{};
  std::array<std::int32_t, kPieceRows> codes_{};
};

}  // namespace

bool is_flat_column(const parquet::FileMetaData& file, std::span<const int> groups,
                    const parquet::arrow::SchemaField& field) {
  return field.is_leaf() &&
         FlatValues::make(file.schema()->Column(field.column_index)->physical_type(), *field.field->type()) &&
         text_bytes_per_row(file, groups, field.column_index);
}

std::unique_ptr<ColumnCursor> open_flat_column(const parquet::FileMetaData& file, std::span<const int> groups,
                                               const parquet::arrow::SchemaField& field,
                                               std::unique_ptr<parquet::PageReader> pages, std::vector<RowRange> runs) {
  return std::make_unique<FlatColumn>(*file.schema()->Column(field.column_index), field.field->type(),
                                      text_bytes_per_row(file, groups, field.column_index).value_or(0),
                                      std::move(pages), std::move(runs));
}

}  // namespace floeline::data
