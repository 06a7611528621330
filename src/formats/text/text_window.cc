#include "formats/text/text_window.h"

#include <algorithm>
#include <array>

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/compression.h>

#include "exec/arrow_status.h"

namespace floeline::formats {

/// A file's bytes from some offset on. The further it is read, the more it has an object store fetch ahead.
class TextWindow::Bytes final : public arrow::io::InputStream {
 public:
  Bytes(const TextLocation& location, std::int64_t offset)
      : input_(location.file->open()),
        size_(location.size),
        expected_end_(size_),
        offset_(std::min(offset, size_)),
        announced_end_(offset_) {}

  [[nodiscard]] std::int64_t left() const { return size_ - offset_; }

  void expect_end(std::int64_t offset) {
    expected_end_ = std::min(offset, size_ - kLeastAheadBytes) + kLeastAheadBytes;
    ahead_bytes_ = kMostAheadBytes / 2;
  }

  std::int64_t read(std::int64_t wanted, char* out) {
    const std::int64_t count = std::min(wanted, left());
    // The next range is announced as the last one is entered, so that one is always on its way.
    if (offset_ + count > next_announcement_ && announced_end_ < expected_end_) {
      next_announcement_ = std::max(announced_end_, offset_);
      announced_end_ = std::min(std::max(next_announcement_, offset_ + count) + ahead_bytes_, expected_end_);
      input_->prefetch(std::array{io::ByteRange{next_announcement_, announced_end_ - next_announcement_}});
      ahead_bytes_ = std::min(ahead_bytes_ * 2, kMostAheadBytes);
    }
    input_->read_at(offset_, {out, static_cast<std::size_t>(count)});
    offset_ += count;
    return count;
  }

  arrow::Result<std::int64_t> Read(std::int64_t wanted, void* out) override {
    return read(wanted, static_cast<char*>(out));
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t wanted) override {
    std::string bytes(std::min(wanted, left()), '\0');
    read(wanted, bytes.data());
    return arrow::Buffer::FromString(std::move(bytes));
  }

  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return offset_; }

 private:
  static constexpr std::int64_t kLeastAheadBytes = std::int64_t{256} << 10;
  static constexpr std::int64_t kMostAheadBytes = std::int64_t{16} << 20;

  std::shared_ptr<io::InputFile> input_;
  std::int64_t size_;
  std::int64_t expected_end_;
  std::int64_t offset_;
  std::int64_t announced_end_;
  std::int64_t next_announcement_ = 0;
  std::int64_t ahead_bytes_ = kLeastAheadBytes;
};

TextWindow::TextWindow(const TextLocation& location, TextPosition start)
    : location_(location), bytes_(std::make_shared<Bytes>(location, location.is_seekable() ? start.offset : 0)) {
  if (location.is_compressed()) {
    codec_ = exec::unwrap(arrow::util::Codec::Create(location.compression));
    decompressed_ = exec::unwrap(arrow::io::CompressedInputStream::Make(codec_.get(), bytes_));
  }
  if (!location.encoding.empty()) {
    decoder_.emplace(location.encoding);
  }
  while (!location.is_seekable() && position_.offset < start.offset && extend()) {
    consume(std::min<std::size_t>(text().size(), start.offset - position_.offset), 0);
  }
  position_ = start;
}

TextWindow::~TextWindow() = default;

void TextWindow::expect_end(std::int64_t offset) { bytes_->expect_end(offset); }

bool TextWindow::read(std::size_t wanted, std::string& out) {
  const std::size_t kept = out.size();
  const auto most = static_cast<std::int64_t>(decompressed_ ? wanted : std::min<std::size_t>(wanted, bytes_->left()));
  // Unlike resize(), this does not first fill the new part with zeros.
  out.resize_and_overwrite(kept + most, [](char* /*bytes*/, std::size_t size) { return size; });
  const arrow::Result<std::int64_t> count =
      decompressed_ ? decompressed_->Read(most, out.data() + kept) : bytes_->read(most, out.data() + kept);
  if (!count.ok()) {
    throw Error(ErrorKind::Input, "Cannot read {}: {}", location_.path(), count.status().message())
        .with_hint("The file is damaged or was not written to its end. Get a whole copy.");
  }
  out.resize(kept + *count);
  return *count > 0;
}

bool TextWindow::extend() {
  constexpr std::size_t kReadBytes = std::size_t{128} << 10;
  if (reaches_end_) {
    return false;
  }
  buffer_.erase(0, std::exchange(begin_, 0));
  const std::size_t kept = buffer_.size();
  const std::size_t wanted = std::max(kept, kReadBytes);
  if (!decoder_) {
    reaches_end_ = !read(wanted, buffer_);
  }
  while (decoder_ && !reaches_end_ && buffer_.size() < kept + wanted) {
    std::string encoded;
    reaches_end_ = !read(kReadBytes, encoded);
    try {
      decoder_->decode(encoded, reaches_end_ && !location_.may_end_in_character, buffer_);
    } catch (const Error& error) {
      throw error.at(fmt::format("{}, line {}", location_.path(), position_.line + std::ranges::count(buffer_, '\n')))
          .with_hint("If the file is whole, name its encoding with --encoding (encoding: in a pipeline).");
    }
  }
  return buffer_.size() > kept;
}

std::size_t TextWindow::line_length(char newline, std::size_t limit) {
  std::size_t end = text().find(newline);
  while (end == std::string_view::npos && text().size() <= limit && extend()) {
    end = text().find(newline);
  }
  return std::min(end, text().size());
}

void TextWindow::skip_line(char newline) {
  do {
    if (const std::size_t end = text().find(newline); end != std::string_view::npos) {
      consume(end + 1, 1);
      return;
    }
    consume(text().size(), 0);
  } while (extend());
}

}  // namespace floeline::formats
