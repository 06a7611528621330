#include "iceberg/types/value_text.h"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include "base/text.h"
#include "iceberg/types/calendar.h"

namespace floeline::iceberg {
namespace {

// Takes pieces from the front of a text, and remembers whether any was missing.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool skip(char c) {
    const bool found = rest_.starts_with(c);
    rest_.remove_prefix(found ? 1 : 0);
    return found;
  }

  int sign() {
    if (skip('-')) {
      return -1;
    }
    skip('+');
    return 1;
  }

  std::string_view digits() {
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    rest_.remove_prefix(digits.size());
    return digits;
  }

  std::int64_t number(std::int64_t greatest) {
    const auto number = parse_integer(digits());
    return require(number && *number <= greatest) ? *number : 0;
  }

  std::int64_t number_after(char separator, std::int64_t greatest) {
    require(skip(separator));
    return number(greatest);
  }

  bool require(bool holds) {
    failed_ |= !holds;
    return holds;
  }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool matched() const { return !failed_ && at_end(); }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

std::int64_t scan_date(Scanner& in) {
  const int sign = in.sign();
  const CivilDate date{sign * in.number(9'999'999), in.number_after('-', 12), in.number_after('-', 31)};
  const std::int64_t days = days_from_civil(date);
  in.require(civil_from_days(static_cast<std::int32_t>(days)) == date);
  return days;
}

std::int64_t scan_time(Scanner& in, TypeId id) {
  std::int64_t seconds = in.number(23) * kSecondsPerHour;
  seconds += in.number_after(':', 59) * 60;
  seconds += in.skip(':') ? in.number(59) : 0;
  std::int64_t unit = ticks_per_second(id);
  std::int64_t ticks = seconds * unit;
  for (const char digit : in.skip('.') ? in.digits() : "") {
    unit /= 10;
    in.require(unit > 0 || digit == '0');
    ticks += (digit - '0') * unit;
  }
  return ticks;
}

std::int64_t scan_timestamp(Scanner& in, TypeId id) {
  Int128 ticks = Int128{scan_date(in)} * kSecondsPerDay * ticks_per_second(id);
  in.require(in.skip('T') || in.skip(' '));
  ticks += scan_time(in, id);
  if (has_time_zone(id) && !in.at_end() && !in.skip('Z')) {
    const int sign = in.sign();
    ticks -= sign * scan_time(in, id);
  }
  in.require(ticks >= INT64_MIN && ticks <= INT64_MAX);
  return static_cast<std::int64_t>(ticks);
}

// Java writes small values with an exponent, such as 1E-10.
Int128 scan_decimal(Scanner& in, const Type& type) {
  const int sign = in.sign();
  std::string digits(in.digits());
  const std::string_view fraction = in.skip('.') ? in.digits() : "";
  digits += fraction;
  in.require(!digits.empty());
  std::int64_t shift = type.scale - std::ssize(fraction);
  if (in.skip('E') || in.skip('e')) {
    const int exponent_sign = in.sign();
    shift += exponent_sign * in.number(1000);
  }
  for (; shift < 0 && digits.ends_with('0'); ++shift) {
    digits.pop_back();
  }
  digits.append(std::max<std::int64_t>(shift, 0), '0');
  digits.erase(0, digits.find_first_not_of('0'));
  Int128 unscaled = 0;
  if (in.require((shift >= 0 || digits.empty()) && std::ssize(digits) <= type.precision)) {
    for (const char digit : digits) {
      unscaled = unscaled * 10 + (digit - '0');
    }
  }
  return sign * unscaled;
}

std::optional<Value> from_hex(std::string_view hex, std::optional<std::size_t> size) {
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    unsigned char byte = 0;
    if (std::from_chars(hex.data(), hex.data() + 2, byte, 16).ptr != hex.data() + 2) {
      return std::nullopt;
    }
    bytes += static_cast<char>(byte);
  }
  return hex.empty() && bytes.size() == size.value_or(bytes.size()) ? std::optional<Value>(bytes) : std::nullopt;
}

std::string format_date(std::int64_t days) {
  const CivilDate date = civil_from_days(static_cast<std::int32_t>(days));
  return fmt::format("{}-{:02}-{:02}", format_year(date.year), date.month, date.day);
}

std::string format_time(TypeId id, std::int64_t ticks) {
  const std::int64_t seconds = floor_div(ticks, ticks_per_second(id));
  const std::int64_t fraction = floor_mod(ticks, ticks_per_second(id));
  const std::string text = fmt::format("{:02}:{:02}:{:02}", seconds / kSecondsPerHour, seconds / 60 % 60, seconds % 60);
  return fraction == 0 ? text : fmt::format("{}.{:0{}}", text, fraction, counts_nanoseconds(id) ? 9 : 6);
}

std::string format_integer(TypeId id, std::int64_t value) {
  if (is_timestamp(id)) {
    const std::int64_t day = kSecondsPerDay * ticks_per_second(id);
    return fmt::format("{}T{}{}", format_date(floor_div(value, day)), format_time(id, floor_mod(value, day)),
                       has_time_zone(id) ? "+00:00" : "");
  }
  if (id == TypeId::Date) {
    return format_date(value);
  }
  return id == TypeId::Time ? format_time(id, value) : std::to_string(value);
}

std::string format_decimal(Int128 unscaled, int scale) {
  std::string text = fmt::format("{:0{}}", unscaled, scale + (unscaled < 0 ? 2 : 1));
  return scale == 0 ? text : text.insert(text.size() - scale, ".");
}

std::string format_hex(std::string_view bytes, bool as_uuid) {
  std::string hex;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const bool dash = as_uuid && (i == 4 || i == 6 || i == 8 || i == 10);
    hex += fmt::format("{}{:02x}", dash ? "-" : "", static_cast<unsigned char>(bytes[i]));
  }
  return hex;
}

}  // namespace

std::string format_year(std::int64_t year) {
  return year >= 0 && year <= 9999 ? fmt::format("{:04}", year) : fmt::format("{:+05}", year);
}

std::optional<Value> value_from_text(const Type& type, std::string_view text) {
  Scanner in(text);
  const auto if_matched = [&](const Value& value) { return in.matched() ? std::optional(value) : std::nullopt; };
  switch (type.id) {
    case TypeId::String:
      return std::string(text);
    case TypeId::Binary:
      return from_hex(text, std::nullopt);
    case TypeId::Fixed:
      return from_hex(text, type.length);
    case TypeId::Uuid:
      return from_hex(join(split(text, '-'), ""), 16);
    case TypeId::Decimal:
      return if_matched(scan_decimal(in, type));
    case TypeId::Date:
      return if_matched(scan_date(in));
    case TypeId::Time:
      return if_matched(scan_time(in, type.id));
    default:
      return is_timestamp(type.id) ? if_matched(scan_timestamp(in, type.id)) : std::nullopt;
  }
}

std::string to_display(const Type& type, const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) {
    return *flag ? "true" : "false";
  }
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return format_integer(type.id, *integer);
  }
  if (const auto* real = std::get_if<double>(&value)) {
    return type.id == TypeId::Float ? fmt::to_string(static_cast<float>(*real)) : fmt::to_string(*real);
  }
  if (const auto* unscaled = std::get_if<Int128>(&value)) {
    return format_decimal(*unscaled, type.scale);
  }
  if (const auto* bytes = std::get_if<std::string>(&value)) {
    return type.id == TypeId::String ? *bytes : format_hex(*bytes, type.id == TypeId::Uuid);
  }
  return "null";
}

}  // namespace floeline::iceberg
