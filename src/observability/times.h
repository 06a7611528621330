#pragma once

#include <cstdint>
#include <string>

namespace floeline::observability {

/// "2026-03-01T08:00:00.250Z".
std::string iso_time(std::int64_t time_ms);

/// "40 ms", "2.5 s", "3 min 20 s", "5 h 2 min" or "3 d 4 h".
std::string format_duration(std::int64_t duration_ms);

}  // namespace floeline::observability
