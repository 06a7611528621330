#include "data/parquet/zstd_pages.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <parquet/column_page.h>
#include <parquet/exception.h>

#include "io/compression.h"

namespace floeline::data {
namespace {

class ZstdPages final : public parquet::PageReader {
 public:
  explicit ZstdPages(std::unique_ptr<parquet::PageReader> stored) : stored_(std::move(stored)) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    const std::shared_ptr<parquet::Page> page = stored_->NextPage();
    if (!page) {
      return nullptr;
    }
    if (page->type() == parquet::PageType::DICTIONARY_PAGE) {
      return decompress(static_cast<const parquet::DictionaryPage&>(*page));
    }
    if (page->type() == parquet::PageType::DATA_PAGE) {
      return decompress(static_cast<const parquet::DataPageV1&>(*page));
    }
    const auto& v2 = static_cast<const parquet::DataPageV2&>(*page);
    return v2.is_compressed() ? decompress(v2) : page;
  }

  void set_max_page_header_size(std::uint32_t size) override { stored_->set_max_page_header_size(size); }

 private:
  /// Arrow does not pass on how large it will be.
  static std::shared_ptr<parquet::Page> decompress(const parquet::DictionaryPage& page) {
    const std::string_view frame(*page.buffer());
    return std::make_shared<parquet::DictionaryPage>(
        arrow::Buffer::FromString(frame.empty() ? "" : io::decompress(io::Codec::Zstd, frame, INT32_MAX)),
        page.num_values(), page.encoding(), page.is_sorted());
  }

  std::shared_ptr<parquet::Page> decompress(const parquet::DataPageV1& page) {
    return std::make_shared<parquet::DataPageV1>(contents_of(page, 0), page.num_values(), page.encoding(),
                                                 page.definition_level_encoding(), page.repetition_level_encoding(),
                                                 page.uncompressed_size());
  }

  std::shared_ptr<parquet::Page> decompress(const parquet::DataPageV2& page) {
    const std::int32_t definitions = page.definition_levels_byte_length();
    const std::int32_t repetitions = page.repetition_levels_byte_length();
    return std::make_shared<parquet::DataPageV2>(contents_of(page, std::int64_t{definitions} + repetitions),
                                                 page.num_values(), page.num_nulls(), page.num_rows(), page.encoding(),
                                                 definitions, repetitions, page.uncompressed_size());
  }

  /// The first `plain_bytes` are stored as they are.
  std::shared_ptr<arrow::Buffer> contents_of(const parquet::DataPage& page, std::int64_t plain_bytes) {
    if (plain_bytes < 0 || plain_bytes > std::min<std::int64_t>(page.size(), page.uncompressed_size())) {
      throw parquet::ParquetException("The levels run past the end of their page");
    }
    PARQUET_THROW_NOT_OK(contents_->Resize(page.uncompressed_size(), /*shrink_to_fit=*/false));
    const std::string_view stored(*page.buffer());
    const std::span<char> contents = contents_->mutable_span_as<char>();
    stored.copy(contents.data(), plain_bytes);
    // A page of NULLs may have no frame at all.
    if (plain_bytes < page.uncompressed_size()) {
      io::decompress_zstd_into(stored.substr(plain_bytes), contents.subspan(plain_bytes));
    }
    return contents_;
  }

  std::unique_ptr<parquet::PageReader> stored_;
  std::shared_ptr<arrow::ResizableBuffer> contents_ = parquet::AllocateBuffer();
};

}  // namespace

std::unique_ptr<parquet::PageReader> decompress_zstd_pages(std::unique_ptr<parquet::PageReader> stored) {
  return std::make_unique<ZstdPages>(std::move(stored));
}

}  // namespace floeline::data
