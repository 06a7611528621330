#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace floeline::sql {

/// A sum of doubles with no rounding, so that taking a value away leaves just what the others add up to. It is a
/// fixed-point number wide enough for every double, with counts of the values that are not finite.
class ExactSum {
 public:
  void add(double value);
  void add(const ExactSum& other);
  /// Exact too, unless the product overflows or underflows.
  void add_product(double one, double other);
  void negate();

  /// The nearest double.
  [[nodiscard]] double rounded() const;
  /// Doubles that add up to it. The last is not finite if it is not.
  [[nodiscard]] std::vector<double> terms() const;

  /// A few bytes for most sums. Equal sums have equal bytes.
  [[nodiscard]] std::string to_bytes() const;
  /// Throws Corrupt.
  static ExactSum from_bytes(std::string_view bytes);

 private:
  /// Doubles span 2,098 bits, and the rest hold the sign and what 2^77 of them carry.
  static constexpr std::size_t kWords = 34;
  enum Special : std::uint8_t { NotANumber, Infinity, NegativeInfinity };

  [[nodiscard]] bool is_negative() const { return (words_.back() >> 63) != 0; }

  /// In two's complement, the least significant first. The unit is 2^-1074.
  std::array<std::uint64_t, kWords> words_{};
  std::array<std::int64_t, 3> specials_{};
};

/// The variance of `count` values times `count` squared, from their sum and that of their squares. Since only the
/// result is rounded, it loses nothing where the values are large and close together.
double scaled_variance(const ExactSum& sum, const ExactSum& squares, std::int64_t count);

}  // namespace floeline::sql
