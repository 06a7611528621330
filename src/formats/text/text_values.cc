#include "formats/text/text_values.h"

#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include <simdjson.h>

#include "base/bytes.h"
#include "base/hex.h"
#include "base/iso_time.h"
#include "base/json/json_number.h"
#include "base/text.h"
#include "data/columns/exact_number.h"

namespace floeline::formats {
namespace {

using data::ExactNumber;
using iceberg::Int128;
using iceberg::TypeId;

template <typename T>
bool append(const std::optional<T>& value, std::string& out) {
  if (value) {
    out += bytes_of(*value);
  }
  return value.has_value();
}

std::optional<Int128> unscaled_of(std::string_view text, int scale) {
  const auto number = ExactNumber::parse(text);
  return number ? number->unscaled_at(scale) : std::nullopt;
}

template <typename T>
std::optional<T> integer_of(std::string_view text) {
  T value = 0;
  if (const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
      error == std::errc() && end == text.end()) {
    return value;
  }
  // Such as "+1", "2.0" or "1e3".
  const auto whole = unscaled_of(text, 0);
  return whole && *whole == static_cast<T>(*whole) ? std::optional(static_cast<T>(*whole)) : std::nullopt;
}

template <typename T>
std::optional<T> floating_of(std::string_view text) {
  if (const auto number = ExactNumber::parse(text)) {
    // An exact number has no negative zero.
    return number->unscaled == 0 && text.starts_with('-') ? -T{0} : number->to_floating<T>();
  }
  const auto special = data::parse_double(text);
  return special && !std::isfinite(*special) ? std::optional(static_cast<T>(*special)) : std::nullopt;
}

std::optional<Int128> decimal_of(const iceberg::Type& type, std::string_view text) {
  const auto unscaled = unscaled_of(text, type.scale);
  const Int128 bound = data::power_of_ten(type.precision);
  return unscaled && *unscaled < bound && *unscaled > -bound ? unscaled : std::nullopt;
}

std::optional<bool> boolean_of(std::string_view text) {
  for (const std::string_view word : {"true", "false", "1", "0", "t", "f"}) {
    if (equals_ignoring_case(text, word)) {
      return word[0] == 't' || word[0] == '1';
    }
  }
  return std::nullopt;
}

std::optional<std::int32_t> date_of(std::string_view text) {
  const auto instant = parse_instant(text);
  return instant && instant->form == Instant::Form::Date ? std::optional(static_cast<std::int32_t>(instant->days()))
                                                         : std::nullopt;
}

std::optional<std::int64_t> timestamp_of(TypeId id, std::string_view text) {
  const auto instant = parse_instant(text);
  const bool has_zone = id == TypeId::TimestampTz || id == TypeId::TimestampTzNs;
  if (!instant || (instant->form == Instant::Form::Zoned && !has_zone)) {
    return std::nullopt;
  }
  return id == TypeId::Timestamp || id == TypeId::TimestampTz ? instant->micros() : instant->nanos();
}

bool append_binary(const iceberg::Type& type, std::string_view text, std::string& out) {
  text.remove_prefix(text.starts_with("0x") || text.starts_with("\\x") ? 2 : 0);
  return (type.id != TypeId::Fixed || std::ssize(text) == std::int64_t{2} * type.length) && append_from_hex(text, out);
}

/// Like a JSON number, but it may have a plus sign, or no digit on one side of its point.
bool is_written_as_number(std::string_view text) {
  return is_json_number(text) || (!data::has_leading_zeros(text) && ExactNumber::parse(text));
}

Candidates numbers_holding(std::string_view text) {
  constexpr std::size_t kDigitsOfAnyDouble = 15;
  constexpr std::size_t kDigitsOfTelephoneNumber = 7;
  if (!is_written_as_number(text)) {
    return 0;
  }
  bool is_whole = true;
  bool has_exponent = false;
  for (const char c : text) {
    has_exponent |= c == 'e' || c == 'E';
    is_whole &= c != '.' && !has_exponent;
  }
  const bool is_short = !has_exponent && text.size() <= kDigitsOfAnyDouble;
  // The plus of "+15551234567" is part of the value.
  if (is_whole &&
      (text.starts_with('+') ? text.size() > kDigitsOfTelephoneNumber : !is_short && !parse_integer(text))) {
    return 0;
  }
  return (is_whole && text != "-0" ? kLong : 0) | (is_short || floating_of<double>(text) ? kDouble : 0);
}

Candidates instants_holding(std::string_view text) {
  const auto instant = parse_instant(text);
  if (!instant || !instant->micros()) {
    return 0;
  }
  return instant->form == Instant::Form::Date    ? kDate
         : instant->form == Instant::Form::Local ? kTimestamp
                                                 : kTimestampTz;
}

}  // namespace

bool append_value(const iceberg::Type& type, std::string_view text, std::string& out) {
  if (type.id == TypeId::String) {
    out += text;
    return true;
  }
  if (!text.empty() && (text.front() <= ' ' || text.back() <= ' ')) {
    text = trim(text);
  }
  switch (type.id) {
    case TypeId::Boolean:
      return append(boolean_of(text), out);
    case TypeId::Int:
      return append(integer_of<std::int32_t>(text), out);
    case TypeId::Long:
      return append(integer_of<std::int64_t>(text), out);
    case TypeId::Float:
      return append(floating_of<float>(text), out);
    case TypeId::Double:
      return append(floating_of<double>(text), out);
    case TypeId::Decimal:
      return append(decimal_of(type, text), out);
    case TypeId::Date:
      return append(date_of(text), out);
    case TypeId::Time:
      return append(parse_time_micros(text), out);
    case TypeId::Timestamp:
    case TypeId::TimestampTz:
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return append(timestamp_of(type.id, text), out);
    case TypeId::Uuid:
      return text.size() == 32 ? append_from_hex(text, out) : append(parse_uuid(text), out);
    case TypeId::Fixed:
    case TypeId::Binary:
    case TypeId::Geometry:
    case TypeId::Geography:
      return append_binary(type, text, out);
    default:
      return false;
  }
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text); }

Candidates narrow(Candidates candidates, std::string_view text) {
  if ((candidates & kBoolean) != 0 && (equals_ignoring_case(text, "true") || equals_ignoring_case(text, "false"))) {
    return kBoolean;
  }
  if (const Candidates numbers = (candidates & kNumbers) != 0 ? numbers_holding(text) : 0; numbers != 0) {
    return candidates & numbers;
  }
  return (candidates & kInstants) != 0 ? candidates & instants_holding(text) : 0;
}

iceberg::Type preferred_type(Candidates candidates) {
  for (const auto& [candidate, id] :
       {std::pair(kLong, TypeId::Long), std::pair(kDouble, TypeId::Double), std::pair(kBoolean, TypeId::Boolean),
        std::pair(kDate, TypeId::Date), std::pair(kTimestamp, TypeId::Timestamp),
        std::pair(kTimestampTz, TypeId::TimestampTz)}) {
    if ((candidates & candidate) != 0) {
      return {.id = id};
    }
  }
  return {.id = TypeId::String};
}

}  // namespace floeline::formats
