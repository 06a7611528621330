#include "io/text_decoder.h"

#include <cerrno>
#include <cstdint>

#include <iconv.h>

#include "base/error.h"
#include "base/text.h"

namespace floeline::io {
namespace {

iconv_t open_converter(const std::string& encoding) {
  // After a slash iconv takes options, one of which drops what it cannot convert.
  if (encoding.empty() || encoding.contains('/')) {
    return nullptr;
  }
  iconv_t converter = ::iconv_open("UTF-8", encoding.c_str());
  return reinterpret_cast<std::intptr_t>(converter) == -1 ? nullptr : converter;
}

}  // namespace

TextDecoder::TextDecoder(std::string encoding) : encoding_(std::move(encoding)), converter_(open_converter(encoding_)) {
  if (converter_ == nullptr) {
    throw Error(ErrorKind::Unsupported, "The encoding {} cannot be read", printable(encoding_))
        .with_hint("Save the file as UTF-8.");
  }
}

TextDecoder::~TextDecoder() { ::iconv_close(converter_); }

bool TextDecoder::knows(const std::string& encoding) {
  iconv_t converter = open_converter(encoding);
  return converter != nullptr && ::iconv_close(converter) == 0;
}

void TextDecoder::decode(std::string_view bytes, bool is_last, std::string& out) {
  constexpr std::size_t kMostGrowth = 4;
  undecoded_ += bytes;
  char* from = undecoded_.data();
  std::size_t from_left = undecoded_.size();
  int failure = E2BIG;
  while (failure == E2BIG) {
    std::size_t to_left = (from_left + kMostGrowth) * kMostGrowth;
    out.resize(out.size() + to_left);
    char* to = out.data() + out.size() - to_left;
    failure = ::iconv(converter_, &from, &from_left, &to, &to_left) == static_cast<std::size_t>(-1) ? errno : 0;
    if (failure == 0 && is_last) {
      // Some encodings hold a letter back, in case an accent follows.
      ::iconv(converter_, nullptr, nullptr, &to, &to_left);
    }
    out.resize(out.size() - to_left);
  }
  if (failure == EINVAL && is_last) {
    throw Error(ErrorKind::Input, "the text is not valid {}: it ends within a character", printable(encoding_));
  }
  if (failure == EILSEQ) {
    throw Error(ErrorKind::Input, "'{}' is not valid {}", printable({from, std::min<std::size_t>(from_left, 8)}),
                printable(encoding_));
  }
  undecoded_.erase(0, undecoded_.size() - from_left);
}

std::optional<std::string> marked_encoding_of(std::string_view start) {
  using namespace std::string_view_literals;
  // UTF-32LE's mark starts with UTF-16LE's.
  for (const auto& [mark, name] : {std::pair("\xEF\xBB\xBF"sv, "UTF-8"), std::pair("\xFF\xFE\0\0"sv, "UTF-32LE"),
                                   std::pair("\0\0\xFE\xFF"sv, "UTF-32BE"), std::pair("\xFF\xFE"sv, "UTF-16LE"),
                                   std::pair("\xFE\xFF"sv, "UTF-16BE")}) {
    if (start.starts_with(mark)) {
      return name;
    }
  }
  return std::nullopt;
}

std::optional<std::string> wide_encoding_of(std::string_view start) {
  if (const auto marked = marked_encoding_of(start)) {
    return is_utf8_name(*marked) ? std::nullopt : marked;
  }
  const auto has_zeros_at = [&](std::size_t odd) {
    return start.size() >= 4 && start[odd] == 0 && start[odd + 2] == 0 && start[1 - odd] != 0 && start[3 - odd] != 0;
  };
  if (has_zeros_at(1)) {
    return "UTF-16LE";
  }
  return has_zeros_at(0) ? std::optional("UTF-16BE") : std::nullopt;
}

bool is_utf8_name(std::string_view encoding) {
  return equals_ignoring_case(encoding, "UTF-8") || equals_ignoring_case(encoding, "UTF8");
}

}  // namespace floeline::io
