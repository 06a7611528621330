#pragma once

// ISO 8601 dates and times, with what their spelling says: inference must tell a date from midnight.

#include <cstdint>
#include <optional>
#include <string_view>

namespace floeline::formats {

struct Instant {
  enum class Form : std::uint8_t { Date, Local, Zoned };

  Form form = Form::Date;
  /// Since the epoch, after taking off the zone's offset.
  std::int64_t seconds = 0;
  std::int64_t nanos_of_second = 0;

  [[nodiscard]] std::int64_t days() const { return seconds / 86'400; }
  /// Nothing if that would lose digits or overflow.
  [[nodiscard]] std::optional<std::int64_t> micros() const;
  [[nodiscard]] std::optional<std::int64_t> nanos() const;
};

/// `YYYY-MM-DD`, then perhaps `T` or a space and `HH:MM[:SS[.fraction]]`, then perhaps `Z` or `±HH[[:]MM]`.
std::optional<Instant> parse_instant(std::string_view text);

/// `HH:MM[:SS[.fraction]]`, since midnight.
std::optional<std::int64_t> parse_time_micros(std::string_view text);

}  // namespace floeline::formats
