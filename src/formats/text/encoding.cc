#include "formats/text/encoding.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "formats/text/text_values.h"

namespace floeline::formats {
namespace {

/// A file that is ASCII this far is taken for UTF-8, rather than read twice.
constexpr std::int64_t kEncodingSearchBytes = std::int64_t{16} << 20;
constexpr const char* kWestern = "Windows-1252";

bool is_high(char byte) { return static_cast<unsigned char>(byte) >= 0x80; }

/// In Western European text, bytes past ASCII come in short runs, and are letters of those languages or punctuation.
/// Other scripts make long runs, and other Latin code pages put letters where this one has rare signs.
bool reads_as_western(std::string_view text) {
  constexpr std::string_view kUnlikely = "\x81\x83\x88\x8D\x8F\x90\x98\x9D\x9F\xA4\xA6\xA8\xAC\xAF\xB8\xDE\xFE\xFF";
  constexpr std::string_view kNeverBeforeLetter = "\xA3\xA5\xB1\xB3\xB6\xB9\xBC\xBE";
  constexpr std::size_t kLongestRun = 3;
  for (std::size_t start = 0; start < text.size(); ++start) {
    const std::size_t end = std::find_if_not(text.begin() + start, text.end(), is_high) - text.begin();
    if (end == start) {
      continue;
    }
    const std::string_view run = text.substr(start, end - start);
    const bool precedes_letter = end < text.size() && std::isalpha(static_cast<unsigned char>(text[end])) != 0;
    if (run.size() > kLongestRun || is_utf8(run) || run.find_first_of(kUnlikely) != std::string_view::npos ||
        (precedes_letter && run.find_first_of(kNeverBeforeLetter) != std::string_view::npos)) {
      return false;
    }
    start = end;
  }
  return true;
}

std::string first_word_decoded(std::string_view text) {
  const auto is_in_word = [](char byte) {
    return is_high(byte) || std::isalnum(static_cast<unsigned char>(byte)) != 0;
  };
  const auto first = std::ranges::find_if(text, is_high);
  const auto start = std::find_if_not(std::reverse_iterator(first), text.rend(), is_in_word).base();
  std::string word;
  io::TextDecoder(kWestern).decode({start, std::find_if_not(first, text.end(), is_in_word)}, true, word);
  return word;
}

}  // namespace

std::string find_encoding(Events& events, const TextLocation& location, const io::TextOptions& options) {
  TextWindow window(location, {});
  window.extend();
  const std::optional<std::string> wide = io::wide_encoding_of(window.text());
  // A byte order mark wins, so that one setting serves a folder in which some files have been saved again.
  if (window.text().starts_with("\xEF\xBB\xBF") || wide) {
    return wide.value_or("");
  }
  if (!options.encoding.empty() || options.as_is) {
    return io::is_utf8_name(options.encoding) ? "" : options.encoding;
  }
  while (std::ranges::none_of(window.text(), is_high)) {
    window.consume(window.text().size(), 0);
    if (window.position().offset >= kEncodingSearchBytes || !window.extend()) {
      return "";
    }
  }
  // The window may have ended within the first character.
  window.extend();
  if (!reads_as_western(window.text())) {
    return "";
  }
  events.warn(
      "{} is not UTF-8, so it is read as {}, as in '{}'. If that is misspelt, name its encoding with --encoding "
      "(encoding: in a pipeline).",
      location.path, kWestern, printable(first_word_decoded(window.text())));
  return kWestern;
}

}  // namespace floeline::formats
