#pragma once

// The parser of ISO 8601 dates and times. CSV files call it for every value, so it allocates nothing.

#include <cstdint>
#include <optional>
#include <string_view>

namespace floeline {

struct Instant {
  /// How it was written, since type inference must tell a date from midnight.
  enum class Form : std::uint8_t { Date, Local, Zoned };

  Form form = Form::Date;
  /// The zone's offset from UTC, or 0 if there is no zone.
  std::int32_t offset_seconds = 0;
  /// Since the epoch, after taking off the zone's offset.
  std::int64_t seconds = 0;
  std::int64_t nanos_of_second = 0;

  [[nodiscard]] std::int64_t days() const { return seconds / 86'400; }
  /// Nothing if that would lose digits or overflow.
  [[nodiscard]] std::optional<std::int64_t> micros() const;
  [[nodiscard]] std::optional<std::int64_t> nanos() const;
};

/// Iceberg writes a year outside 0000 to 9999 in ISO 8601's expanded form, with a sign and up to seven digits.
enum class Years : std::uint8_t { FourDigits, Expanded };

/// `YYYY-MM-DD`, then perhaps `T` or a space and `HH:MM[:SS[.fraction]]`, then perhaps `Z` or `±HH[[:]MM]`.
std::optional<Instant> parse_instant(std::string_view text, Years years = Years::FourDigits);

/// `HH:MM[:SS[.fraction]]`, since midnight.
std::optional<std::int64_t> parse_time_micros(std::string_view text);

}  // namespace floeline
