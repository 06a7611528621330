#include "data/parquet/parquet_pages.h"

#include <arrow/io/memory.h>
#include <parquet/column_page.h>
#include <parquet/exception.h>
#include <parquet/page_index.h>

#include "data/parquet/zstd_pages.h"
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

/// An offset index has no checksum, and a wrong one would give rows the values of others.
class CheckedPages final : public parquet::PageReader {
 public:
  CheckedPages(std::unique_ptr<parquet::PageReader> pages, std::vector<RowRange> rows)
      : pages_(std::move(pages)), rows_(std::move(rows)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> page = pages_->NextPage();
    if (page && (page->type() == parquet::PageType::DATA_PAGE || page->type() == parquet::PageType::DATA_PAGE_V2)) {
      const std::int64_t rows = static_cast<const parquet::DataPage&>(*page).num_values();
      if (next_ == rows_.size() || rows != rows_[next_].end - rows_[next_].begin) {
        throw parquet::ParquetException("A page does not hold as many rows as its offset index says");
      }
      ++next_;
    }
    return page;
  }

  void set_max_page_header_size(std::uint32_t size) override { pages_->set_max_page_header_size(size); }

 private:
  std::unique_ptr<parquet::PageReader> pages_;
  std::vector<RowRange> rows_;
  std::size_t next_ = 0;
};

std::unique_ptr<parquet::PageReader> read_pages(std::shared_ptr<arrow::io::InputStream> stream, const OpenParquet& file,
                                                const parquet::ColumnChunkMetaData& chunk,
                                                const parquet::ColumnDescriptor& column) {
  const bool is_zstd = chunk.compression() == parquet::Compression::ZSTD;
  auto pages = parquet::PageReader::Open(std::move(stream), chunk.num_values(),
                                         is_zstd ? parquet::Compression::UNCOMPRESSED : chunk.compression(),
                                         file.properties, column);
  return is_zstd ? decompress_zstd_pages(std::move(pages)) : std::move(pages);
}

/// Arrow's reader cannot select rows, but it gets its pages through this class and the next, which can filter them.
class GroupOfChosenPages final : public parquet::RowGroupReader::Contents {
 public:
  GroupOfChosenPages(std::shared_ptr<parquet::RowGroupReader> whole, OpenParquet& file, const PagePlan& plan)
      : whole_(std::move(whole)), file_(file), plan_(plan) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int column) override {
    const auto chunk = metadata()->ColumnChunk(column);
    const parquet::ColumnDescriptor& descriptor = *file_.footer->schema()->Column(column);
    if (!plan_.pages.empty()) {
      return open_pages(file_, *chunk, descriptor, plan_);
    }
    // Only Parquet's own reader makes up for the faults of old writers.
    if (chunk->compression() != parquet::Compression::ZSTD ||
        file_.footer->writer_version().VersionLt(parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION())) {
      return whole_->GetColumnPageReader(column);
    }
    const auto [offset, length] = bytes_of_chunk(*chunk);
    PARQUET_ASSIGN_OR_THROW(const std::int64_t size, file_.bytes->GetSize());
    if (offset < 0 || length < 0 || length > size - offset) {
      throw parquet::ParquetException("A column chunk lies outside the file");
    }
    return read_pages(file_.properties.GetStream(file_.bytes, offset, length), file_, *chunk, descriptor);
  }
  [[nodiscard]] const parquet::RowGroupMetaData* metadata() const override { return whole_->metadata(); }
  [[nodiscard]] const parquet::ReaderProperties* properties() const override { return &file_.properties; }

 private:
  std::shared_ptr<parquet::RowGroupReader> whole_;
  OpenParquet& file_;
  const PagePlan& plan_;
};

class FileOfChosenPages final : public parquet::ParquetFileReader::Contents {
 public:
  FileOfChosenPages(OpenParquet file, PagePlan plan)
      : file_(std::move(file)),
        whole_(Contents::Open(file_.bytes, file_.properties, file_.footer)),
        plan_(std::move(plan)) {}

  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int group) override {
    return std::make_shared<parquet::RowGroupReader>(
        std::make_unique<GroupOfChosenPages>(whole_->GetRowGroup(group), file_, plan_));
  }
  void Close() override { whole_->Close(); }
  [[nodiscard]] std::shared_ptr<parquet::FileMetaData> metadata() const override { return whole_->metadata(); }
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override { return whole_->GetPageIndexReader(); }
  parquet::BloomFilterReader& GetBloomFilterReader() override { return whole_->GetBloomFilterReader(); }

 private:
  OpenParquet file_;
  std::unique_ptr<Contents> whole_;
  PagePlan plan_;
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

io::ByteRange bytes_of_index(const std::optional<parquet::IndexLocation>& index) {
  return index ? io::ByteRange{index->offset, index->length} : io::ByteRange();
}

std::vector<IndexedPage> read_offset_index(const OpenParquet& file, const parquet::ColumnChunkMetaData& chunk,
                                           RowRange rows) {
  const auto bytes = file.read(bytes_of_index(chunk.GetOffsetIndexLocation()));
  const auto index =
      parquet::OffsetIndex::Make(bytes->data(), static_cast<std::uint32_t>(bytes->size()), file.properties);
  const std::vector<parquet::PageLocation>& places = index->page_locations();
  if (places.empty() || places.front().first_row_index != 0) {
    return {};
  }
  std::vector<IndexedPage> pages;
  const std::int64_t row_count = rows.end - rows.begin;
  io::ByteRange rest = bytes_of_chunk(chunk);
  for (std::size_t i = 0; i < places.size(); ++i) {
    const auto [offset, length, begin] = places[i];
    const std::int64_t end = i + 1 < places.size() ? places[i + 1].first_row_index : row_count;
    const bool lies_in_rest = rest.offset >= 0 && offset >= rest.offset && length > 0 && length <= rest.length &&
                              offset - rest.offset <= rest.length - length && offset <= INT64_MAX - length;
    if (end < begin || end > row_count || !lies_in_rest) {
      return {};
    }
    pages.push_back({{offset, length}, {rows.begin + begin, rows.begin + end}});
    rest = {offset + length, rest.length - length - (offset - rest.offset)};
  }
  return pages;
}

PagePlan choose_pages(const parquet::ColumnChunkMetaData& chunk, std::span<const IndexedPage> pages,
                      const std::function<bool(RowRange)>& is_wanted) {
  PagePlan plan;
  if (const std::int64_t start = bytes_of_chunk(chunk).offset; pages.front().bytes.offset > start) {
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
                                                const parquet::ColumnDescriptor& column, PagePlan plan) {
  const auto stream = std::make_shared<PageStream>(file.bytes, std::move(plan.pages));
  return std::make_unique<CheckedPages>(read_pages(stream, file, chunk, column), std::move(plan.runs));
}

std::unique_ptr<parquet::ParquetFileReader> open_reader(const OpenParquet& file, PagePlan plan) {
  auto reader = std::make_unique<parquet::ParquetFileReader>();
  reader->Open(std::make_unique<FileOfChosenPages>(file, std::move(plan)));
  return reader;
}

}  // namespace floeline::data
