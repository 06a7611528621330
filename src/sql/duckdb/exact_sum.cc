#include "sql/duckdb/exact_sum.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"

namespace floeline::sql {
namespace {

using Wide = unsigned __int128;

constexpr int kFractionBits = 52;
constexpr int kUnitExponent = -1074;

/// The first byte of the stored form: the lowest word that is not zero, and these flags.
constexpr unsigned kNegativeFlag = 0x40;
constexpr unsigned kSpecialsFlag = 0x80;

}  // namespace

void ExactSum::add(double value) {
  if (!std::isfinite(value)) {
    const Special infinity = value > 0 ? Infinity : NegativeInfinity;
    ++specials_[std::isnan(value) ? NotANumber : infinity];
    return;
  }
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t exponent = (bits >> kFractionBits) & 0x7ff;
  const std::uint64_t leading_one = std::uint64_t{1} << kFractionBits;
  const std::uint64_t significand = (bits & (leading_one - 1)) | (exponent == 0 ? 0 : leading_one);
  const std::uint64_t shift = exponent == 0 ? 0 : exponent - 1;
  Wide rest = Wide{significand} << (shift % 64);
  for (std::size_t i = shift / 64; rest != 0 && i < kWords; ++i) {
    const auto part = static_cast<std::uint64_t>(rest);
    const bool carries = value < 0 ? __builtin_sub_overflow(words_[i], part, &words_[i])
                                   : __builtin_add_overflow(words_[i], part, &words_[i]);
    rest = (rest >> 64) + (carries ? 1 : 0);
  }
}

void ExactSum::add(const ExactSum& other) {
  Wide carry = 0;
  for (std::size_t i = 0; i < kWords; ++i) {
    carry += Wide{words_[i]} + other.words_[i];
    words_[i] = static_cast<std::uint64_t>(carry);
    carry >>= 64;
  }
  std::ranges::transform(specials_, other.specials_, specials_.begin(), std::plus());
}

void ExactSum::add_product(double one, double other) {
  const double product = one * other;
  add(product);
  add(std::fma(one, other, -product));
}

void ExactSum::negate() {
  bool carries = true;
  for (std::uint64_t& word : words_) {
    word = ~word + (carries ? 1 : 0);
    carries = carries && word == 0;
  }
  std::ranges::transform(specials_, specials_.begin(), std::negate());
}

double ExactSum::rounded() const {
  using Limits = std::numeric_limits<double>;
  if (specials_[NotANumber] > 0 || (specials_[Infinity] > 0 && specials_[NegativeInfinity] > 0)) {
    return Limits::quiet_NaN();
  }
  if (specials_[Infinity] > 0 || specials_[NegativeInfinity] > 0) {
    return specials_[Infinity] > 0 ? Limits::infinity() : -Limits::infinity();
  }
  ExactSum magnitude = *this;
  if (is_negative()) {
    magnitude.negate();
  }
  const auto& words = magnitude.words_;
  std::size_t top = kWords - 1;
  while (top > 1 && words[top] == 0) {
    --top;
  }
  // All that the lower words can do is break a tie.
  const bool has_more = std::any_of(words.begin(), words.begin() + top - 1, [](auto word) { return word != 0; });
  const Wide leading = (Wide{words[top]} << 64) | words[top - 1] | (has_more ? 1 : 0);
  const double value = std::ldexp(static_cast<double>(leading), (static_cast<int>(top - 1) * 64) + kUnitExponent);
  return is_negative() ? -value : value;
}

std::vector<double> ExactSum::terms() const {
  std::vector<double> terms;
  for (ExactSum rest = *this; terms.empty() || (std::isfinite(terms.back()) && terms.back() != 0);) {
    rest.add(-terms.emplace_back(rest.rounded()));
  }
  return terms;
}

std::string ExactSum::to_bytes() const {
  std::size_t end = kWords;
  while (end > 0 && words_[end - 1] == (is_negative() ? UINT64_MAX : 0)) {
    --end;
  }
  std::size_t first = 0;
  while (first < end && words_[first] == 0) {
    ++first;
  }
  const bool has_specials = specials_ != decltype(specials_){};
  std::string bytes(
      1, static_cast<char>(first | (is_negative() ? kNegativeFlag : 0) | (has_specials ? kSpecialsFlag : 0)));
  bytes.append(reinterpret_cast<const char*>(specials_.data()), has_specials ? sizeof specials_ : 0);
  bytes.append(reinterpret_cast<const char*>(words_.data() + first), (end - first) * sizeof(std::uint64_t));
  return bytes;
}

ExactSum ExactSum::from_bytes(std::string_view bytes) {
  ExactSum sum;
  const unsigned head = bytes.empty() ? 0 : static_cast<unsigned char>(bytes[0]);
  const std::size_t first = head % kNegativeFlag;
  const std::size_t start = 1 + ((head & kSpecialsFlag) != 0 ? sizeof sum.specials_ : 0);
  const std::size_t count = (bytes.size() - start) / sizeof(std::uint64_t);
  if (bytes.size() < start || first + count > kWords) {
    throw Error(ErrorKind::Corrupt, "A stored sum is damaged");
  }
  std::memcpy(sum.specials_.data(), bytes.data() + 1, start - 1);
  std::memcpy(sum.words_.data() + first, bytes.data() + start, count * sizeof(std::uint64_t));
  std::fill(sum.words_.begin() + first + count, sum.words_.end(), (head & kNegativeFlag) != 0 ? UINT64_MAX : 0);
  return sum;
}

double scaled_variance(const ExactSum& sum, const ExactSum& squares, std::int64_t count) {
  ExactSum difference;
  for (const double term : squares.terms()) {
    difference.add_product(term, static_cast<double>(count));
  }
  const std::vector<double> terms = sum.terms();
  for (const double one : terms) {
    for (const double other : terms) {
      difference.add_product(-one, other);
    }
  }
  return std::max(difference.rounded(), 0.0);
}

}  // namespace floeline::sql
