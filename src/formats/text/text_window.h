#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <arrow/io/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include "formats/file_access.h"
#include "io/text_decoder.h"

namespace floeline::formats {

struct TextLocation {
  std::shared_ptr<const FileAccess> file;
  /// How many of the file's bytes hold the text.
  std::int64_t size = 0;
  arrow::Compression::type compression = arrow::Compression::UNCOMPRESSED;
  /// Empty for UTF-8.
  std::string encoding;
  /// Part of a character at the end is then no error, and no part of the text.
  bool may_end_in_character = false;

  [[nodiscard]] const std::string& path() const { return file->location(); }
  [[nodiscard]] bool is_compressed() const { return compression != arrow::Compression::UNCOMPRESSED; }
  [[nodiscard]] bool is_seekable() const { return !is_compressed() && encoding.empty(); }

  /// The text that the file had when it was that long.
  [[nodiscard]] TextLocation first_bytes(std::int64_t count) const {
    TextLocation earlier = *this;
    earlier.size = count;
    return earlier;
  }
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

  /// Says that little past this offset will be read, so that little more is fetched ahead.
  void expect_end(std::int64_t offset);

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
  class Bytes;

  /// Appends up to that many of the file's bytes, after decompression. False if there are no more.
  bool read(std::size_t wanted, std::string& out);

  TextLocation location_;
  std::shared_ptr<Bytes> bytes_;
  std::unique_ptr<arrow::util::Codec> codec_;
  /// Null unless the file is compressed.
  std::shared_ptr<arrow::io::InputStream> decompressed_;
  std::optional<io::TextDecoder> decoder_;
  std::string buffer_;
  std::size_t begin_ = 0;
  TextPosition position_;
  bool reaches_end_ = false;
};

}  // namespace floeline::formats
