#pragma once

#include <optional>

#include "iceberg/types/value.h"

namespace floeline::data {

/// `unscaled` / 10^`scale`. The functions that give an optional give nothing where the value would change.
struct ExactNumber {
  iceberg::Int128 unscaled = 0;
  int scale = 0;

  /// Such as "-12", "+1.50" or "1e-3".
  static std::optional<ExactNumber> parse(std::string_view text);
  /// A whole number as it is, and any other as it prints.
  template <std::floating_point T>
  static std::optional<ExactNumber> of(T value);

  [[nodiscard]] std::optional<iceberg::Int128> unscaled_at(int new_scale) const;
  /// The nearest float or double, if it is this number or prints as it.
  template <std::floating_point T>
  [[nodiscard]] std::optional<T> to_floating() const;
};

/// `exponent` is between 0 and 38.
iceberg::Int128 power_of_ten(int exponent);

/// Such as "007" or "-01.5".
bool has_leading_zeros(std::string_view number);

std::optional<double> parse_double(std::string_view text);
/// The nearest float, if it is the same number or prints as it.
std::optional<float> narrow_to_float(double value);

}  // namespace floeline::data
