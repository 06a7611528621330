#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <arrow/io/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include "io/text_decoder.h"

namespace floeline::formats {

struct TextLocation {
  std::string path;
  arrow::Compression::type compression = arrow::Compression::UNCOMPRESSED;
  /// Empty for UTF-8.
  std::string encoding;

  [[nodiscard]] bool is_seekable() const { return compression == arrow::Compression::UNCOMPRESSED && encoding.empty(); }
};

/// A place between two records. The offset counts bytes after decompression and decoding.
struct TextPosition {
  std::int64_t offset = 0;
  std::int64_t line = 1;
};

/// The part of a text file that is being looked at. It moves forward only, and grows to hold one record.
class TextWindow {
 public:
  TextWindow(const TextLocation& location, TextPosition start);
  ~TextWindow();
  TextWindow(const TextWindow&) = delete;
  TextWindow& operator=(const TextWindow&) = delete;

  /// Valid, even once consumed, until extend().
  [[nodiscard]] std::string_view text() const { return std::string_view(buffer_).substr(begin_); }
  [[nodiscard]] TextPosition position() const { return position_; }
  [[nodiscard]] bool reaches_end() const { return reaches_end_; }

  /// At least doubles the text, so that parsing a record again after each call stays linear. False at the end.
  bool extend();
  void consume(std::size_t bytes, std::int64_t lines) {
    begin_ += bytes;
    position_.offset += static_cast<std::int64_t>(bytes);
    position_.line += lines;
  }

  /// The length of the first line, without its `newline`. If that is past `limit`, any number past it.
  std::size_t line_length(char newline, std::size_t limit);
  /// Consumes the first line, however long.
  void skip_line(char newline);

 private:
  /// Appends up to that many of the file's bytes, after decompression. False if there are no more.
  bool read(std::size_t wanted, std::string& out);

  std::string path_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::InputStream> stream_;
  std::optional<io::TextDecoder> decoder_;
  std::string buffer_;
  std::size_t begin_ = 0;
  TextPosition position_;
  bool reaches_end_ = false;
};

}  // namespace floeline::formats
