#include "data/parquet/parquet_pages.h"

#include <algorithm>
#include <map>

#include <arrow/array/concatenate.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/page_index.h>

#include "data/parquet/arrow_io.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

using ArrowInput = std::shared_ptr<arrow::io::RandomAccessFile>;

/// What to read of one field.
struct PagePlan {
  /// The byte range of each page to read. Empty to read the whole column chunk.
  std::vector<io::ByteRange> pages;
  /// The ranges of rows that those pages hold, as [begin, end).
  std::vector<std::pair<std::int64_t, std::int64_t>> runs;
};

/// Gives the chosen pages as if they were the whole chunk.
class ChosenPages final : public parquet::PageReader {
 public:
  using Opener = std::function<std::unique_ptr<parquet::PageReader>(io::ByteRange)>;

  ChosenPages(std::span<const io::ByteRange> pages, Opener open) : pages_(pages), open_(std::move(open)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    if (pages_.empty()) {
      return nullptr;
    }
    current_ = open_(pages_.front());
    pages_ = pages_.subspan(1);
    return current_->NextPage();
  }

  void set_max_page_header_size(std::uint32_t /*size*/) override {}

 private:
  std::span<const io::ByteRange> pages_;
  Opener open_;
  std::unique_ptr<parquet::PageReader> current_;
};

/// Arrow's reader cannot select rows, but it gets its pages through this class and the next, which can filter them.
class GroupOfChosenPages final : public parquet::RowGroupReader::Contents {
 public:
  using Chooser = std::function<std::unique_ptr<parquet::PageReader>(int column)>;

  GroupOfChosenPages(std::shared_ptr<parquet::RowGroupReader> whole, const parquet::ReaderProperties& properties,
                     const Chooser& choose)
      : whole_(std::move(whole)), properties_(properties), choose_(choose) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int column) override {
    std::unique_ptr<parquet::PageReader> chosen = choose_(column);
    return chosen ? std::move(chosen) : whole_->GetColumnPageReader(column);
  }
  [[nodiscard]] const parquet::RowGroupMetaData* metadata() const override { return whole_->metadata(); }
  [[nodiscard]] const parquet::ReaderProperties* properties() const override { return &properties_; }

 private:
  std::shared_ptr<parquet::RowGroupReader> whole_;
  const parquet::ReaderProperties& properties_;
  const Chooser& choose_;
};

class FileOfChosenPages final : public parquet::ParquetFileReader::Contents {
 public:
  FileOfChosenPages(const ArrowInput& input, const ScatteredRowReader& source, GroupOfChosenPages::Chooser choose)
      : whole_(Contents::Open(input, source.properties, source.footer)),
        properties_(source.properties),
        choose_(std::move(choose)) {}

  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int group) override {
    return std::make_shared<parquet::RowGroupReader>(
        std::make_unique<GroupOfChosenPages>(whole_->GetRowGroup(group), properties_, choose_));
  }
  void Close() override { whole_->Close(); }
  [[nodiscard]] std::shared_ptr<parquet::FileMetaData> metadata() const override { return whole_->metadata(); }
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override { return whole_->GetPageIndexReader(); }
  parquet::BloomFilterReader& GetBloomFilterReader() override { return whole_->GetBloomFilterReader(); }

 private:
  std::unique_ptr<Contents> whole_;
  const parquet::ReaderProperties& properties_;
  GroupOfChosenPages::Chooser choose_;
};

/// Only for a field with one leaf outside any list, since several leaves would end their pages at different rows.
std::optional<parquet::IndexLocation> offset_index_of(const parquet::RowGroupMetaData& group,
                                                      std::span<const int> leaves) {
  return leaves.size() == 1 && group.schema()->Column(leaves[0])->max_repetition_level() == 0
             ? group.ColumnChunk(leaves[0])->GetOffsetIndexLocation()
             : std::nullopt;
}

PagePlan choose_pages(std::span<const parquet::PageLocation> pages, io::ByteRange chunk, std::int64_t group_rows,
                      std::span<const std::int64_t> rows) {
  PagePlan plan;
  if (pages.empty() || pages.front().first_row_index != 0) {
    throw Error(ErrorKind::Corrupt, "An offset index does not start at the first row");
  }
  if (pages.front().offset > chunk.offset) {
    // The dictionary page precedes the first data page.
    plan.pages.push_back({chunk.offset, pages.front().offset - chunk.offset});
  }
  for (std::size_t i = 0; i < pages.size(); ++i) {
    const std::int64_t begin = pages[i].first_row_index;
    const std::int64_t end = i + 1 < pages.size() ? pages[i + 1].first_row_index : group_rows;
    if (end < begin) {
      throw Error(ErrorKind::Corrupt, "An offset index is not in order");
    }
    if (const auto next = std::ranges::lower_bound(rows, begin); next != rows.end() && *next < end) {
      plan.pages.push_back({pages[i].offset, pages[i].compressed_page_size});
      plan.runs.emplace_back(begin, end);
    }
  }
  return plan;
}

std::vector<PagePlan> plan_pages(const ScatteredRowReader& source, const ArrowInput& input,
                                 const parquet::RowGroupMetaData& group, std::span<const std::int64_t> rows) {
  std::vector<io::ByteRange> ranges;
  for (const std::vector<int>& leaves : source.fields) {
    if (const auto index = offset_index_of(group, leaves)) {
      ranges.push_back({index->offset, index->length});
    }
  }
  source.input->prefetch(std::exchange(ranges, {}));
  std::vector<PagePlan> plans;
  for (const std::vector<int>& leaves : source.fields) {
    if (const auto location = offset_index_of(group, leaves)) {
      const auto bytes = exec::unwrap(input->ReadAt(location->offset, location->length), ErrorKind::Corrupt);
      const auto index =
          parquet::OffsetIndex::Make(bytes->data(), static_cast<std::uint32_t>(bytes->size()), source.properties);
      plans.push_back(
          choose_pages(index->page_locations(), bytes_of_chunk(*group.ColumnChunk(leaves[0])), group.num_rows(), rows));
      ranges.insert(ranges.end(), plans.back().pages.begin(), plans.back().pages.end());
      continue;
    }
    plans.push_back({.runs = {{0, rows.back() + 1}}});
    for (const int leaf : leaves) {
      ranges.push_back(bytes_of_chunk(*group.ColumnChunk(leaf)));
    }
  }
  source.input->prefetch(ranges);
  return plans;
}

exec::Array decode_rows(parquet::arrow::FileReader& reader, arrow::RecordBatchReader& batches, const PagePlan& plan,
                        std::span<const std::int64_t> rows, std::int64_t batch_rows) {
  arrow::ArrayVector pieces;
  for (const auto& [begin, end] : plan.runs) {
    for (std::int64_t position = begin; position < end && !rows.empty();) {
      reader.set_batch_size(std::min(batch_rows, end - position));
      exec::Batch batch;
      exec::check(batches.ReadNext(&batch), ErrorKind::Corrupt);
      if (!batch || batch->num_rows() == 0 || batch->num_rows() > end - position) {
        throw Error(ErrorKind::Corrupt, "A page does not hold as many rows as its offset index says");
      }
      exec::check(batch->Validate(), ErrorKind::Corrupt);
      std::vector<std::int32_t> indices;
      for (; !rows.empty() && rows.front() < position + batch->num_rows(); rows = rows.subspan(1)) {
        indices.push_back(static_cast<std::int32_t>(rows.front() - position));
      }
      pieces.push_back(exec::take(batch->column(0), indices));
      position += batch->num_rows();
    }
  }
  return pieces.size() == 1 ? pieces.front() : exec::unwrap(arrow::Concatenate(pieces));
}

}  // namespace

io::ByteRange bytes_of_chunk(const parquet::ColumnChunkMetaData& chunk) {
  const bool starts_with_dictionary = chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0 &&
                                      chunk.dictionary_page_offset() < chunk.data_page_offset();
  return {starts_with_dictionary ? chunk.dictionary_page_offset() : chunk.data_page_offset(),
          chunk.total_compressed_size()};
}

bool ScatteredRowReader::can_skip_pages(int group) const {
  const auto metadata = footer->RowGroup(group);
  return std::ranges::any_of(fields,
                             [&](const auto& leaves) { return offset_index_of(*metadata, leaves).has_value(); });
}

std::vector<exec::Array> ScatteredRowReader::read(int group, std::span<const std::int64_t> rows,
                                                  std::int64_t batch_rows) const {
  const ArrowInput bytes = as_arrow_input(input, events);
  const auto metadata = footer->RowGroup(group);
  const std::vector<PagePlan> plans = plan_pages(*this, bytes, *metadata, rows);
  std::size_t field = 0;
  const auto choose = [&](int column) -> std::unique_ptr<parquet::PageReader> {
    const auto open = [&, column, codec = metadata->ColumnChunk(column)->compression()](io::ByteRange page) {
      auto stream = std::make_shared<arrow::io::BufferReader>(
          exec::unwrap(bytes->ReadAt(page.offset, page.length), ErrorKind::Corrupt));
      return parquet::PageReader::Open(std::move(stream), INT64_MAX, codec, properties,
                                       *footer->schema()->Column(column));
    };
    return plans[field].pages.empty() ? nullptr : std::make_unique<ChosenPages>(plans[field].pages, open);
  };
  auto file = std::make_unique<parquet::ParquetFileReader>();
  file->Open(std::make_unique<FileOfChosenPages>(bytes, *this, choose));
  const auto reader = exec::unwrap(
      parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(file), decoding), ErrorKind::Corrupt);
  std::vector<exec::Array> arrays;
  for (; field < fields.size(); ++field) {
    const auto batches = exec::unwrap(reader->GetRecordBatchReader({group}, fields[field]), ErrorKind::Corrupt);
    arrays.push_back(decode_rows(*reader, *batches, plans[field], rows, batch_rows));
  }
  return arrays;
}

}  // namespace floeline::data
