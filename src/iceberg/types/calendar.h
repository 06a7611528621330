#pragma once

// The proleptic Gregorian calendar, over a wider range of years than <chrono> has.

#include <cstdint>

#include "iceberg/types/schema.h"

namespace floeline::iceberg {

constexpr std::int64_t kSecondsPerHour = 3600;
constexpr std::int64_t kSecondsPerDay = 24 * kSecondsPerHour;
constexpr std::int64_t kEpochYear = 1970;

/// Division that rounds towards negative infinity. `divisor` must be positive.
constexpr std::int64_t floor_div(std::int64_t value, std::int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

constexpr std::int64_t floor_mod(std::int64_t value, std::int64_t divisor) {
  return value % divisor + (value % divisor < 0 ? divisor : 0);
}

constexpr bool counts_nanoseconds(TypeId id) { return id == TypeId::TimestampNs || id == TypeId::TimestampTzNs; }
constexpr bool has_time_zone(TypeId id) { return id == TypeId::TimestampTz || id == TypeId::TimestampTzNs; }
constexpr bool is_timestamp(TypeId id) {
  return id == TypeId::Timestamp || id == TypeId::TimestampTz || counts_nanoseconds(id);
}

/// How many units of a time or timestamp type make a second.
constexpr std::int64_t ticks_per_second(TypeId id) { return counts_nanoseconds(id) ? 1'000'000'000 : 1'000'000; }

struct CivilDate {
  std::int64_t year = kEpochYear;
  std::int64_t month = 1;
  std::int64_t day = 1;

  bool operator==(const CivilDate&) const = default;
};

// Both conversions count in eras of 400 years, with years that begin in March so that the leap day comes last.
constexpr std::int64_t kDaysPerEra = 146'097;
constexpr std::int64_t kDaysFromFirstEraToEpoch = 719'468;

constexpr CivilDate civil_from_days(std::int32_t days) {
  const std::int64_t era = floor_div(days + kDaysFromFirstEraToEpoch, kDaysPerEra);
  const std::int64_t day_of_era = floor_mod(days + kDaysFromFirstEraToEpoch, kDaysPerEra);
  const std::int64_t year = (day_of_era - day_of_era / 1460 + day_of_era / 36'524 - day_of_era / 146'096) / 365;
  const std::int64_t day_of_year = day_of_era - (365 * year + year / 4 - year / 100);
  const std::int64_t month = (5 * day_of_year + 2) / 153;
  return {era * 400 + year + (month >= 10 ? 1 : 0), (month + 2) % 12 + 1, day_of_year - (153 * month + 2) / 5 + 1};
}

constexpr std::int64_t days_from_civil(const CivilDate& date) {
  const std::int64_t march_year = date.year - (date.month <= 2 ? 1 : 0);
  const std::int64_t year = floor_mod(march_year, 400);
  const std::int64_t day_of_year = (153 * ((date.month + 9) % 12) + 2) / 5 + date.day - 1;
  return floor_div(march_year, 400) * kDaysPerEra + 365 * year + year / 4 - year / 100 + day_of_year -
         kDaysFromFirstEraToEpoch;
}

}  // namespace floeline::iceberg
