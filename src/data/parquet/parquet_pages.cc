#include "data/parquet/parquet_pages.h"

#include <arrow/io/memory.h>
#include <parquet/exception.h>
#include <parquet/page_index.h>

#include "exec/arrow_status.h"

namespace floeline::data {
namespace {

/// Some pages, one after another. Each is fetched whole when it is reached, so nothing is read ahead or copied.
class PageStream final : public arrow::io::InputStream {
 public:
  PageStream(std::shared_ptr<arrow::io::RandomAccessFile> file, std::vector<io::ByteRange> pages)
      : file_(std::move(file)), pages_(std::move(pages)) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return position_; }

  arrow::Result<std::string_view> Peek(std::int64_t length) override {
    ARROW_RETURN_NOT_OK(fill());
    return std::string_view(*rest_).substr(0, length);
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t length) override {
    length = std::min(length, rest_->size());
    position_ += length;
    return arrow::SliceBuffer(std::exchange(rest_, arrow::SliceBuffer(rest_, length)), 0, length);
  }

  arrow::Result<std::int64_t> Read(std::int64_t length, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, Read(length));
    return static_cast<std::int64_t>(std::string_view(*bytes).copy(static_cast<char*>(out), length));
  }

 private:
  /// Parquet peeks for each page's header, so only that starts a page, and no read runs on into the next.
  arrow::Status fill() {
    if (rest_->size() == 0 && next_page_ < pages_.size()) {
      const io::ByteRange page = pages_[next_page_++];
      ARROW_ASSIGN_OR_RAISE(rest_, file_->ReadAt(page.offset, page.length));
    }
    return arrow::Status::OK();
  }

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::vector<io::ByteRange> pages_;
  std::size_t next_page_ = 0;
  std::shared_ptr<arrow::Buffer> rest_ = arrow::Buffer::FromString("");
  std::int64_t position_ = 0;
};

}  // namespace

std::shared_ptr<arrow::Buffer> OpenParquet::read(io::ByteRange range) const {
  return exec::unwrap(bytes->ReadAt(range.offset, range.length), ErrorKind::Corrupt);
}

io::ByteRange bytes_of_chunk(const parquet::ColumnChunkMetaData& chunk) {
  const bool starts_with_dictionary = chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0 &&
                                      chunk.dictionary_page_offset() < chunk.data_page_offset();
  return {starts_with_dictionary ? chunk.dictionary_page_offset() : chunk.data_page_offset(),
          chunk.total_compressed_size()};
}

std::vector<IndexedPage> read_offset_index(const OpenParquet& file, const parquet::ColumnChunkMetaData& chunk,
                                           RowRange rows) {
  const parquet::IndexLocation location = chunk.GetOffsetIndexLocation().value_or({});
  const auto bytes = file.read({location.offset, location.length});
  const auto index =
      parquet::OffsetIndex::Make(bytes->data(), static_cast<std::uint32_t>(bytes->size()), file.properties);
  const std::vector<parquet::PageLocation>& places = index->page_locations();
  if (places.empty() || places.front().first_row_index != 0) {
    throw Error(ErrorKind::Corrupt, "An offset index does not start at the first row");
  }
  std::vector<IndexedPage> pages;
  const std::int64_t row_count = rows.end - rows.begin;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const std::int64_t begin = places[i].first_row_index;
    const std::int64_t end = i + 1 < places.size() ? places[i + 1].first_row_index : row_count;
    if (end < begin || end > row_count || places[i].offset < 0 || places[i].compressed_page_size <= 0) {
      throw Error(ErrorKind::Corrupt, "An offset index is not in order");
    }
    pages.push_back({{places[i].offset, places[i].compressed_page_size}, {rows.begin + begin, rows.begin + end}});
  }
  return pages;
}

PagePlan choose_pages(const parquet::ColumnChunkMetaData& chunk, std::span<const IndexedPage> pages,
                      const std::function<bool(RowRange)>& is_wanted) {
  PagePlan plan;
  if (const std::int64_t start = bytes_of_chunk(chunk).offset; start >= 0 && pages.front().bytes.offset > start) {
    // The dictionary page precedes the first data page.
    plan.pages.push_back({start, pages.front().bytes.offset - start});
  }
  for (const IndexedPage& page : pages) {
    if (is_wanted(page.rows)) {
      plan.pages.push_back(page.bytes);
      plan.runs.push_back(page.rows);
    }
  }
  return plan;
}

std::unique_ptr<parquet::PageReader> open_pages(const OpenParquet& file, const parquet::ColumnChunkMetaData& chunk,
                                                const parquet::ColumnDescriptor& column,
                                                std::vector<io::ByteRange> pages) {
  return parquet::PageReader::Open(std::make_shared<PageStream>(file.bytes, std::move(pages)), INT64_MAX,
                                   chunk.compression(), file.properties, column);
}

}  // namespace floeline::data
