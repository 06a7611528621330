#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace floeline::io {

enum class DecimalMark : std::uint8_t { Point, Comma };
enum class DateOrder : std::uint8_t { DayFirst, MonthFirst };

/// The user's options for reading text files. Whatever is not set is inferred from each file.
struct TextOptions {
  /// A name that iconv knows.
  std::string encoding;
  std::optional<char> separator;
  std::optional<std::int64_t> header_line;
  std::optional<DecimalMark> decimal;
  std::optional<DateOrder> date_order;
  std::vector<std::string> null_values;
  /// Turns off all inference, skipping and rewriting that the options above do not ask for. Only the separator is still
  /// detected.
  bool as_is = false;

  /// Sets an option by its key in a pipeline file, which with hyphens is also a flag of `load`. For `null_values` it
  /// adds one value. Throws Usage.
  void set(std::string_view key, const std::string& value);

  /// Differs whenever the options do, and is empty if there are none.
  [[nodiscard]] std::string fingerprint() const;
};

constexpr std::array<std::string_view, 7> kTextOptionKeys = {"encoding",   "separator",   "header_line", "decimal",
                                                             "date_order", "null_values", "as_is"};

}  // namespace floeline::io
