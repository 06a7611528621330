#include "observability/times.h"

#include <fmt/chrono.h>

#include "iceberg/types/calendar.h"

namespace floeline::observability {

std::string iso_time(std::int64_t time_ms) {
  using std::chrono::milliseconds;
  return fmt::format("{:%FT%T}Z", std::chrono::sys_time<milliseconds>(milliseconds(time_ms)));
}

std::string format_duration(std::int64_t duration_ms) {
  const auto in_two = [](std::int64_t count, int per_large, std::string_view large, std::string_view small) {
    const std::string rest = count % per_large == 0 ? "" : fmt::format(" {} {}", count % per_large, small);
    return fmt::format("{} {}{}", count / per_large, large, rest);
  };
  const std::int64_t seconds = duration_ms / 1000;
  if (seconds == 0) {
    return fmt::format("{} ms", duration_ms);
  }
  if (seconds < 10) {
    return fmt::format("{}.{} s", seconds, duration_ms % 1000 / 100);
  }
  if (seconds < 60) {
    return fmt::format("{} s", seconds);
  }
  if (seconds < iceberg::kSecondsPerHour) {
    return in_two(seconds, 60, "min", "s");
  }
  return seconds < iceberg::kSecondsPerDay ? in_two(seconds / 60, 60, "h", "min")
                                           : in_two(seconds / iceberg::kSecondsPerHour, 24, "d", "h");
}

}  // namespace floeline::observability
