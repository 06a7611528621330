#pragma once

#include <optional>

#include "iceberg/types/value.h"

namespace floeline::data {

/// The number `unscaled` / 10^`scale`, for lossless conversions. They return nothing if the value would change.
struct ExactNumber {
  iceberg::Int128 unscaled = 0;
  int scale = 0;

  /// Parses text such as "-12", "+1.50" or "1e-3".
  static std::optional<ExactNumber> parse(std::string_view text);
  /// Converts a whole number exactly, and any other number by the shortest digits that print it.
  template <std::floating_point T>
  static std::optional<ExactNumber> of(T value);

  [[nodiscard]] std::optional<iceberg::Int128> unscaled_at(int new_scale) const;
  /// The nearest float or double, if it is this number or prints as it.
  template <std::floating_point T>
  [[nodiscard]] std::optional<T> to_floating() const;
};

/// `exponent` is between 0 and 38.
iceberg::Int128 power_of_ten(int exponent);

/// Whether the number is written like "007" or "-01.5".
bool has_leading_zeros(std::string_view number);

std::optional<double> parse_double(std::string_view text);
/// The nearest float, if it is the same number or prints as it.
std::optional<float> narrow_to_float(double value);

}  // namespace floeline::data
