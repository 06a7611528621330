#include "app/options.h"

#include <algorithm>

#include "app/table_address.h"
#include "base/iso_time.h"
#include "base/text.h"

namespace floeline::app {

std::int64_t within(std::optional<std::int64_t> value, std::int64_t least, std::int64_t most, std::string_view flag,
                    const std::string& text, std::string_view expected) {
  if (!value || *value < least || *value > most) {
    throw Error(ErrorKind::Usage, "{} cannot be '{}'", flag, printable(text)).with_hint("Give {}.", expected);
  }
  return *value;
}

std::size_t choice_of(std::string_view flag, const std::string& text, const std::vector<std::string>& words) {
  const auto found = std::ranges::find(words, text);
  if (found == words.end()) {
    throw Error(ErrorKind::Usage, "{} cannot be '{}'", flag, printable(text))
        .with_hint("It is one of {}.", join(words));
  }
  return found - words.begin();
}

std::int64_t age_ms_of(const std::string& text) {
  return within(parse_duration_ms(text), 0, INT64_MAX, "--expire-older-than", text, "a duration such as 12h or 5d");
}

int threads_of(const std::string& text) {
  return static_cast<int>(within(parse_integer(text), 1, 1024, "--threads", text, "a number from 1 to 1024"));
}

std::int64_t memory_limit_bytes_of(const std::string& text) {
  return within(parse_size_bytes(text), std::int64_t{16} << 20, INT64_MAX / 2, "--memory-limit", text,
                "a size of at least 16MB, such as 2GB");
}

std::int64_t time_ms_of(std::string_view flag, const std::string& text) {
  return within(parse_time_ms(text), INT64_MIN, INT64_MAX, flag, text, "a time such as 2026-03-01T09:30:00Z");
}

std::int64_t day_of(std::string_view flag, const std::string& text) {
  const std::optional<Instant> time = parse_instant(text);
  return within(time && time->form == Instant::Form::Date ? std::optional(time->days()) : std::nullopt, INT32_MIN,
                INT32_MAX, flag, text, "a date such as 2026-03-01");
}

}  // namespace floeline::app
