#include "data/columns/exact_number.h"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "base/text.h"

namespace floeline::data {
namespace {

using iceberg::Int128;

constexpr int kMaxDigits = 38;
/// Larger exponents are refused. This one is already far past the range of every type.
constexpr std::int64_t kMaxExponent = 1'000'000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view without_plus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

template <typename T>
std::optional<T> parse_floating(std::string_view text) {
  T value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// The shortest text that reads back as the value.
template <typename T>
struct Printed {
  explicit Printed(T value)
      : length(std::to_chars(chars.begin(), chars.end(), value, std::chars_format::scientific).ptr - chars.begin()) {}
  [[nodiscard]] std::string_view text() const { return {chars.data(), length}; }

  std::array<char, 32> chars;
  std::size_t length;
};

bool equal(const std::optional<ExactNumber>& left, const ExactNumber& right) {
  return left && left->unscaled_at(right.scale) == right.unscaled;
}

/// Digits with at most one point. Trailing zeros go into the scale, so that they cannot overflow.
std::optional<ExactNumber> parse_digits(std::string_view text) {
  if (text.empty() || text == "." || std::ssize(text) > kMaxExponent) {
    return std::nullopt;
  }
  ExactNumber number;
  int zeros = 0;
  bool after_point = false;
  for (const char c : text) {
    if (c == '.' && !after_point) {
      after_point = true;
      continue;
    }
    if (!is_digit(c)) {
      return std::nullopt;
    }
    number.scale += after_point ? 1 : 0;
    if (c == '0') {
      ++zeros;
      continue;
    }
    const auto shifted = ExactNumber{number.unscaled, 0}.unscaled_at(std::exchange(zeros, 0) + 1);
    if (!shifted || *shifted >= power_of_ten(kMaxDigits)) {
      return std::nullopt;
    }
    number.unscaled = *shifted + (c - '0');
  }
  number.scale -= zeros;
  return number;
}

}  // namespace

Int128 power_of_ten(int exponent) {
  static constexpr auto powers = [] {
    std::array<Int128, kMaxDigits + 1> table{1};
    for (int i = 1; i <= kMaxDigits; ++i) {
      table[i] = table[i - 1] * 10;
    }
    return table;
  }();
  return powers[exponent];
}

std::optional<ExactNumber> ExactNumber::parse(std::string_view text) {
  const bool negative = text.starts_with('-');
  text = negative ? text.substr(1) : without_plus(text);
  const std::size_t mark = std::min(text.find('e'), text.find('E'));
  const auto exponent = mark == std::string_view::npos ? 0 : parse_integer(without_plus(text.substr(mark + 1)));
  const auto digits = parse_digits(text.substr(0, mark));
  if (!digits || !exponent || *exponent < -kMaxExponent || *exponent > kMaxExponent) {
    return std::nullopt;
  }
  return ExactNumber{negative ? -digits->unscaled : digits->unscaled, digits->scale - static_cast<int>(*exponent)};
}

template <std::floating_point T>
std::optional<ExactNumber> ExactNumber::of(T value) {
  if (std::abs(value) < 1e38 && std::trunc(value) == value) {
    return ExactNumber{static_cast<Int128>(value), 0};
  }
  return parse(Printed(value).text());
}

std::optional<Int128> ExactNumber::unscaled_at(int new_scale) const {
  if (new_scale == scale || unscaled == 0) {
    return unscaled;
  }
  const int shift = std::abs(new_scale - scale);
  if (shift > kMaxDigits) {
    return std::nullopt;
  }
  const Int128 factor = power_of_ten(shift);
  if (new_scale < scale) {
    return unscaled % factor == 0 ? std::optional(unscaled / factor) : std::nullopt;
  }
  Int128 product = 0;
  return __builtin_mul_overflow(unscaled, factor, &product) ? std::nullopt : std::optional(product);
}

template <std::floating_point T>
std::optional<T> ExactNumber::to_floating() const {
  // A number with this few digits survives the round trip, and one division of two exact values rounds correctly.
  constexpr int kSafeDigits = std::numeric_limits<T>::digits10;
  if (scale >= 0 && scale <= kSafeDigits && unscaled < power_of_ten(kSafeDigits) &&
      unscaled > -power_of_ten(kSafeDigits)) {
    return static_cast<T>(static_cast<std::int64_t>(unscaled)) /
           static_cast<T>(static_cast<std::int64_t>(power_of_ten(scale)));
  }
  const auto nearest = parse_floating<T>(fmt::format("{}e{}", unscaled, -scale));
  return nearest && (equal(of(*nearest), *this) || equal(parse(Printed(*nearest).text()), *this)) ? nearest
                                                                                                  : std::nullopt;
}

template std::optional<ExactNumber> ExactNumber::of(float);
template std::optional<ExactNumber> ExactNumber::of(double);
template std::optional<float> ExactNumber::to_floating() const;
template std::optional<double> ExactNumber::to_floating() const;

bool has_leading_zeros(std::string_view number) {
  while (!number.empty() && !is_digit(number[0]) && number[0] != '.') {
    number.remove_prefix(1);
  }
  return number.size() > 1 && number[0] == '0' && is_digit(number[1]);
}

std::optional<double> parse_double(std::string_view text) { return parse_floating<double>(without_plus(text)); }

std::optional<float> narrow_to_float(double value) {
  const auto nearest = static_cast<float>(value);
  const bool same = nearest == value || std::isnan(value) || parse_double(Printed(nearest).text()) == value;
  return same ? std::optional(nearest) : std::nullopt;
}

}  // namespace floeline::data
