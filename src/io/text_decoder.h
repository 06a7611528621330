#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace floeline::io {

/// Turns text into UTF-8, piece by piece.
class TextDecoder {
 public:
  /// Throws Unsupported if iconv lacks the encoding.
  explicit TextDecoder(std::string encoding);
  ~TextDecoder();
  TextDecoder(const TextDecoder&) = delete;
  TextDecoder& operator=(const TextDecoder&) = delete;

  static bool knows(const std::string& encoding);

  /// A piece may end within a character, unless it is the last. Throws Input for bytes that are no text in the
  /// encoding.
  void decode(std::string_view bytes, bool is_last, std::string& out);

 private:
  std::string encoding_;
  void* converter_;
  std::string undecoded_;
};

/// The encoding that a file's byte order mark names, if it has one.
std::optional<std::string> marked_encoding_of(std::string_view start);

/// UTF-16 or UTF-32, if a YAML file's first bytes show it by a byte order mark or, as YAML specifies, by their zeros.
std::optional<std::string> wide_encoding_of(std::string_view start);

bool is_utf8_name(std::string_view encoding);

}  // namespace floeline::io
