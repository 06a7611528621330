#include "base/iso_time.h"

#include <chrono>

namespace floeline {
namespace {

constexpr std::int64_t kNanosPerSecond = 1'000'000'000;

/// Takes parts from the front of the text, and remembers whether any was wrong.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(text) {}

  [[nodiscard]] bool at_end() const { return text_.empty(); }
  [[nodiscard]] bool succeeded() const { return valid_ && at_end(); }
  void require(bool condition) { valid_ &= condition; }

  bool skip(char c) {
    const bool found = text_.starts_with(c);
    text_.remove_prefix(found ? 1 : 0);
    return found;
  }

  int number(int digits, int max) {
    int value = 0;
    for (; digits > 0 && at_digit(); --digits) {
      value = value * 10 + take_digit();
    }
    require(digits == 0 && value <= max);
    return value;
  }

  int expanded_year() {
    const bool is_negative = !skip('+') && skip('-');
    int year = number(4, 9999);
    while (at_digit() && year < 1'000'000) {
      year = year * 10 + take_digit();
    }
    return is_negative ? -year : year;
  }

  std::int64_t fraction_nanos() {
    require(at_digit());
    std::int64_t nanos = 0;
    for (std::int64_t unit = kNanosPerSecond / 10; at_digit(); unit /= 10) {
      const int digit = take_digit();
      require(unit > 0 || digit == 0);
      nanos += digit * unit;
    }
    return nanos;
  }

 private:
  [[nodiscard]] bool at_digit() const { return !text_.empty() && text_[0] >= '0' && text_[0] <= '9'; }

  int take_digit() {
    const int digit = text_[0] - '0';
    text_.remove_prefix(1);
    return digit;
  }

  std::string_view text_;
  bool valid_ = true;
};

void add_date(Cursor& cursor, Years years, Instant& instant) {
  int year = years == Years::Expanded ? cursor.expanded_year() : cursor.number(4, 9999);
  if (years == Years::Expanded) {
    // std::chrono::year ends at 32767, but the calendar repeats every 400 years.
    constexpr std::int64_t kSecondsPer400Years = std::int64_t{146'097} * 86'400;
    instant.seconds += year / 400 * kSecondsPer400Years;
    year %= 400;
  }
  cursor.require(cursor.skip('-'));
  const int month = cursor.number(2, 12);
  cursor.require(cursor.skip('-'));
  const std::chrono::year_month_day date = std::chrono::year(year) / month / cursor.number(2, 31);
  cursor.require(date.ok());
  instant.seconds += std::chrono::sys_seconds(std::chrono::sys_days(date)).time_since_epoch().count();
}

void add_time(Cursor& cursor, Instant& instant) {
  instant.seconds += cursor.number(2, 23) * 3600;
  cursor.require(cursor.skip(':'));
  instant.seconds += cursor.number(2, 59) * 60;
  if (cursor.skip(':')) {
    instant.seconds += cursor.number(2, 59);
    instant.nanos_of_second = cursor.skip('.') ? cursor.fraction_nanos() : 0;
  }
}

int offset_seconds(Cursor& cursor) {
  if (cursor.skip('Z') || cursor.skip('z')) {
    return 0;
  }
  const int sign = cursor.skip('-') ? -1 : 1;
  cursor.require(sign < 0 || cursor.skip('+'));
  const int hours = cursor.number(2, 18);
  const int minutes = cursor.skip(':') || !cursor.at_end() ? cursor.number(2, 59) : 0;
  return sign * (hours * 3600 + minutes * 60);
}

std::optional<std::int64_t> ticks_of(std::int64_t seconds, std::int64_t ticks_per_second, std::int64_t fraction) {
  const __int128 count = static_cast<__int128>(seconds) * ticks_per_second + fraction;
  return count == static_cast<std::int64_t>(count) ? std::optional(static_cast<std::int64_t>(count)) : std::nullopt;
}

}  // namespace

std::optional<std::int64_t> Instant::micros() const {
  return nanos_of_second % 1000 == 0 ? ticks_of(seconds, 1'000'000, nanos_of_second / 1000) : std::nullopt;
}

std::optional<std::int64_t> Instant::nanos() const { return ticks_of(seconds, kNanosPerSecond, nanos_of_second); }

// Inlining its steps keeps the cursor in registers, which saves about a third of the time.
[[gnu::flatten]] std::optional<Instant> parse_instant(std::string_view text, Years years) {
  Cursor cursor(text);
  Instant instant;
  add_date(cursor, years, instant);
  if (cursor.skip('T') || cursor.skip('t') || cursor.skip(' ')) {
    instant.form = Instant::Form::Local;
    add_time(cursor, instant);
    if (!cursor.at_end()) {
      instant.form = Instant::Form::Zoned;
      cursor.skip(' ');
      instant.offset_seconds = offset_seconds(cursor);
      instant.seconds -= instant.offset_seconds;
    }
  }
  return cursor.succeeded() ? std::optional(instant) : std::nullopt;
}

std::optional<std::int64_t> parse_time_micros(std::string_view text) {
  Cursor cursor(text);
  Instant instant;
  add_time(cursor, instant);
  return cursor.succeeded() ? instant.micros() : std::nullopt;
}

}  // namespace floeline
