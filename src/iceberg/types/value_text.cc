#include "iceberg/types/value_text.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/hex.h"
#include "base/iso_time.h"
#include "base/text.h"
#include "iceberg/types/calendar.h"

namespace floeline::iceberg {
namespace {

std::optional<Value> date_from_text(std::string_view text) {
  const auto instant = parse_instant(text, Years::Expanded);
  const bool is_date = instant && instant->form == Instant::Form::Date && std::in_range<std::int32_t>(instant->days());
  return is_date ? std::optional<Value>(instant->days()) : std::nullopt;
}

std::optional<Value> timestamp_from_text(TypeId id, std::string_view text) {
  const auto instant = parse_instant(text, Years::Expanded);
  if (!instant || instant->form == Instant::Form::Date ||
      (instant->form == Instant::Form::Zoned && !has_time_zone(id))) {
    return std::nullopt;
  }
  return counts_nanoseconds(id) ? instant->nanos() : instant->micros();
}

/// Takes the sign off the front of the text, and gives 1 or -1.
int take_sign(std::string_view& text) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative || text.starts_with('+') ? 1 : 0);
  return is_negative ? -1 : 1;
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<Value> decimal_from_text(const Type& type, std::string_view text) {
  const int sign = take_sign(text);
  std::int64_t shift = type.scale;
  // Java writes small values with an exponent, such as 1E-10.
  if (const std::size_t mark = text.find_first_of("Ee"); mark != std::string_view::npos) {
    std::string_view rest = text.substr(mark + 1);
    const int exponent_sign = take_sign(rest);
    const auto exponent = parse_integer(rest);
    if (!is_digits(rest) || !exponent || *exponent > 1000) {
      return std::nullopt;
    }
    shift += exponent_sign * *exponent;
    text = text.substr(0, mark);
  }
  std::string digits(text);
  if (const std::size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    shift -= static_cast<std::int64_t>(digits.size() - point);
  }
  if (!is_digits(digits)) {
    return std::nullopt;
  }
  for (; shift < 0 && digits.ends_with('0'); ++shift) {
    digits.pop_back();
  }
  digits.append(std::max<std::int64_t>(shift, 0), '0');
  digits.erase(0, digits.find_first_not_of('0'));
  if ((shift < 0 && !digits.empty()) || std::ssize(digits) > type.precision) {
    return std::nullopt;
  }
  Int128 unscaled = 0;
  for (const char digit : digits) {
    unscaled = unscaled * 10 + (digit - '0');
  }
  return sign * unscaled;
}

std::optional<Value> bytes_from_hex(std::string_view hex, std::optional<std::size_t> size) {
  std::string bytes;
  const bool fits = append_from_hex(hex, bytes) && bytes.size() == size.value_or(bytes.size());
  return fits ? std::optional<Value>(bytes) : std::nullopt;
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
  switch (type.id) {
    case TypeId::String:
      return std::string(text);
    case TypeId::Binary:
      return bytes_from_hex(text, std::nullopt);
    case TypeId::Fixed:
      return bytes_from_hex(text, type.length);
    case TypeId::Uuid:
      return bytes_from_hex(join(split(text, '-'), ""), 16);
    case TypeId::Decimal:
      return decimal_from_text(type, text);
    case TypeId::Date:
      return date_from_text(text);
    case TypeId::Time:
      return parse_time_micros(text);
    default:
      return is_timestamp(type.id) ? timestamp_from_text(type.id, text) : std::nullopt;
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
