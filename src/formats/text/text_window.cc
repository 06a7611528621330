#include "formats/text/text_window.h"

#include <algorithm>

#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>

#include "exec/arrow_status.h"

namespace floeline::formats {

TextWindow::TextWindow(const TextLocation& location, TextPosition start) : path_(location.path) {
  const auto file = exec::unwrap(arrow::io::ReadableFile::Open(path_), ErrorKind::Input);
  stream_ = file;
  if (location.compression != arrow::Compression::UNCOMPRESSED) {
    codec_ = exec::unwrap(arrow::util::Codec::Create(location.compression));
    stream_ = exec::unwrap(arrow::io::CompressedInputStream::Make(codec_.get(), file));
  }
  if (!location.encoding.empty()) {
    decoder_.emplace(location.encoding);
  }
  if (location.is_seekable()) {
    exec::check(file->Seek(start.offset), ErrorKind::Input);
  } else {
    while (position_.offset < start.offset && extend()) {
      consume(std::min<std::size_t>(text().size(), start.offset - position_.offset), 0);
    }
  }
  position_ = start;
}

TextWindow::~TextWindow() = default;

bool TextWindow::read(std::size_t wanted, std::string& out) {
  const std::size_t kept = out.size();
  out.resize(kept + wanted);
  const arrow::Result<std::int64_t> count = stream_->Read(static_cast<std::int64_t>(wanted), out.data() + kept);
  if (!count.ok()) {
    throw Error(ErrorKind::Input, "Cannot read {}: {}", path_, count.status().message())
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
      decoder_->decode(encoded, reaches_end_, buffer_);
    } catch (const Error& error) {
      throw error.at(fmt::format("{}, line {}", path_, position_.line + std::ranges::count(buffer_, '\n')))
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
