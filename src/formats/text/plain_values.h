#pragma once

// The spellings that nearly all values have. Each parser here is quick, accepts only text for which inference would
// keep its type, and agrees with append_value(), which reads the rest.

#include <array>
#include <cstdint>
#include <string_view>

#include "base/iso_time.h"

namespace floeline::formats {

/// Up to 15 characters of a JSON number with no exponent. Any double holds it.
struct PlainNumber {
  std::int64_t digits = 0;
  /// How many of them follow the point.
  std::size_t scale = 0;

  /// False for anything else, and for a negative zero.
  bool parse(std::string_view text) {
    constexpr std::size_t kMostCharacters = 15;
    if (text.empty() || text.size() > kMostCharacters) {
      return false;
    }
    const bool is_negative = text.front() == '-';
    text.remove_prefix(is_negative ? 1 : 0);
    const std::size_t whole = add_digits(text, 0);
    if (whole == 0 || (whole > 1 && text.front() == '0')) {
      return false;
    }
    if (whole < text.size()) {
      scale = text.size() - whole - 1;
      if (text[whole] != '.' || scale == 0 || add_digits(text, whole + 1) != text.size()) {
        return false;
      }
    }
    digits = is_negative ? -digits : digits;
    return !is_negative || digits != 0;
  }

  /// One division of two exact values rounds correctly.
  [[nodiscard]] double to_double() const {
    static constexpr std::array kPowers = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13};
    return static_cast<double>(digits) / kPowers[scale];
  }

 private:
  std::size_t add_digits(std::string_view text, std::size_t at) {
    for (; at < text.size() && text[at] >= '0' && text[at] <= '9'; ++at) {
      digits = (digits * 10) + (text[at] - '0');
    }
    return at;
  }
};

/// False unless the text is ISO 8601 in that form, with no digit past the microseconds.
inline bool parse_plain_micros(std::string_view text, Instant::Form form, std::int64_t& micros) {
  const std::optional<Instant> instant = parse_instant(text);
  if (!instant || instant->form != form || instant->nanos_of_second % 1000 != 0) {
    return false;
  }
  micros = (instant->seconds * 1'000'000) + (instant->nanos_of_second / 1000);
  return true;
}

}  // namespace floeline::formats
