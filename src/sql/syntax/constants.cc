#include "sql/syntax/constants.h"

#include <charconv>
#include <chrono>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {
namespace {

using iceberg::Int128;
using iceberg::TypeId;
using Converted = std::optional<iceberg::Value>;

struct Decimal {
  Int128 unscaled = 0;
  int scale = 0;
};

Int128 power_of_ten(int exponent) {
  Int128 power = 1;
  for (int i = 0; i < exponent; ++i) {
    power *= 10;
  }
  return power;
}

std::string_view literal_type(const Json& expression) {
  const Json& value = member(expression, "value");
  return class_of(expression) == "CONSTANT" && !has(value, "is_null") ? text_of(member(value, "type"), "id") : "";
}

std::optional<Decimal> as_decimal(const Json& expression) {
  const std::string_view type = literal_type(expression);
  const Json& value = member(member(expression, "value"), "value");
  if (type != "INTEGER" && type != "BIGINT" && type != "DECIMAL") {
    return std::nullopt;
  }
  const Json& scale = member(member(expression["value"]["type"], "type_info"), "scale");
  return Decimal{value.is_object()
                     ? (Int128{value["upper"].get<std::int64_t>()} << 64) + value["lower"].get<std::uint64_t>()
                     : value.get<std::int64_t>(),
                 scale.is_null() ? 0 : scale.get<int>()};
}

/// The number's digits at `scale`, if they are exact and within ±`limit`.
std::optional<Int128> rescale(const Json& expression, int scale, Int128 limit) {
  const std::optional<Decimal> number = as_decimal(expression);
  if (!number) {
    return std::nullopt;
  }
  const Int128 divisor = power_of_ten(number->scale - scale);
  const Int128 factor = power_of_ten(scale - number->scale);
  const Int128 quotient = number->unscaled / divisor;
  if (number->unscaled % divisor != 0 || quotient > limit / factor || quotient < -(limit / factor)) {
    return std::nullopt;
  }
  return quotient * factor;
}

Converted to_integer(const Json& expression, std::int64_t limit) {
  const std::optional<Int128> value = rescale(expression, 0, limit);
  return value ? Converted(static_cast<std::int64_t>(*value)) : std::nullopt;
}

/// For a float column, only constants that mean the same whether the two meet as floats or as doubles.
Converted to_floating(const Json& expression, bool single) {
  double value = 0;
  if (literal_type(expression) == "DOUBLE") {
    value = expression["value"]["value"].get<double>();
  } else {
    const std::optional<Decimal> number = as_decimal(expression);
    const Int128 limit = Int128{1} << (single ? 24 : 53);
    if (!number || number->unscaled >= limit || number->unscaled <= -limit || number->scale > (single ? 10 : 22)) {
      return std::nullopt;
    }
    value = static_cast<double>(number->unscaled) / static_cast<double>(power_of_ten(number->scale));
  }
  const bool fits = std::abs(value) <= std::numeric_limits<float>::max() && static_cast<float>(value) == value;
  return !single || fits ? Converted(value) : std::nullopt;
}

/// Takes text of the shape of `pattern`, in which 0 stands for any digit, off the front.
std::optional<std::string_view> take(std::string_view& text, std::string_view pattern) {
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (i == text.size() || (pattern[i] == '0' ? text[i] < '0' || text[i] > '9' : text[i] != pattern[i])) {
      return std::nullopt;
    }
  }
  const std::string_view taken = text.substr(0, pattern.size());
  text.remove_prefix(pattern.size());
  return taken;
}

int digits(std::string_view text, std::size_t start, std::size_t count) {
  int value = 0;
  std::from_chars(text.data() + start, text.data() + start + count, value);
  return value;
}

std::optional<std::int64_t> take_days(std::string_view& text) {
  const auto date = take(text, "0000-00-00");
  if (!date) {
    return std::nullopt;
  }
  const auto day = std::chrono::year(digits(*date, 0, 4)) / digits(*date, 5, 2) / digits(*date, 8, 2);
  return day.ok() ? std::optional(std::chrono::sys_days(day).time_since_epoch().count()) : std::nullopt;
}

/// ISO 8601 in UTC. Other spellings and zones are left to DuckDB.
Converted to_timestamp(std::string_view text, std::int64_t ticks_per_second) {
  const std::optional<std::int64_t> days = take_days(text);
  if (!days) {
    return std::nullopt;
  }
  Int128 ticks = Int128{*days} * 86'400 * ticks_per_second;
  if (take(text, " ") || take(text, "T")) {
    const auto time = take(text, "00:00:00");
    if (!time) {
      return std::nullopt;
    }
    ticks += (digits(*time, 0, 2) * 3600 + digits(*time, 3, 2) * 60 + digits(*time, 6, 2)) * ticks_per_second;
    for (std::int64_t unit = take(text, ".") ? ticks_per_second / 10 : 0; unit > 0; unit /= 10) {
      ticks += digits(take(text, "0").value_or("0"), 0, 1) * unit;
    }
  }
  const bool in_utc = text.empty() || text == "Z" || text == "+00" || text == "+00:00";
  return in_utc && ticks == static_cast<std::int64_t>(ticks) ? Converted(static_cast<std::int64_t>(ticks))
                                                             : std::nullopt;
}

Converted to_uuid(std::string_view text) {
  if (text.size() != 36) {
    return std::nullopt;
  }
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); i += 2) {
    const bool follows_dash = i == 8 || i == 13 || i == 18 || i == 23;
    if (follows_dash && text[i] != '-') {
      return std::nullopt;
    }
    i += follows_dash ? 1 : 0;
    std::uint8_t byte = 0;
    if (std::from_chars(text.data() + i, text.data() + i + 2, byte, 16).ptr != text.data() + i + 2) {
      return std::nullopt;
    }
    bytes.push_back(static_cast<char>(byte));
  }
  return bytes;
}

/// `cast` is the type that the text is cast to, or empty for a bare string, which takes the column's type.
Converted from_text(std::string_view text, std::string_view cast, TypeId type) {
  const auto is = [&](std::string_view name) { return cast.empty() || cast == name; };
  switch (type) {
    case TypeId::Boolean:
      return is("BOOLEAN") && (text == "t" || text == "f") ? Converted(text == "t") : std::nullopt;
    case TypeId::String:
      return is("VARCHAR") ? Converted(std::string(text)) : std::nullopt;
    case TypeId::Uuid:
      return is("UUID") ? to_uuid(text) : std::nullopt;
    case TypeId::Date: {
      const std::optional<std::int64_t> days = take_days(text);
      return is("DATE") && days && text.empty() ? Converted(*days) : std::nullopt;
    }
    case TypeId::Timestamp:
    case TypeId::TimestampTz:
      return is("TIMESTAMP") || is("TIMESTAMP WITH TIME ZONE") || (is("DATE") && text.size() == 10)
                 ? to_timestamp(text, 1'000'000)
                 : std::nullopt;
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return is("TIMESTAMP_NS") ? to_timestamp(text, 1'000'000'000) : std::nullopt;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<iceberg::Value> exact_constant(const Json& expression, const iceberg::Type& type) {
  const bool is_cast = class_of(expression) == "CAST";
  if (const Json& literal = is_cast ? expression["child"] : expression; literal_type(literal) == "VARCHAR") {
    const Json& cast = member(expression, "cast_type");
    // Details such as a collation or a precision change the comparison.
    return has(cast, "type_info") ? std::nullopt
                                  : from_text(text_of(literal["value"], "value"), text_of(cast, "id"), type.id);
  }
  switch (type.id) {
    case TypeId::Int:
      return to_integer(expression, std::numeric_limits<std::int32_t>::max());
    case TypeId::Long:
      return to_integer(expression, std::numeric_limits<std::int64_t>::max());
    case TypeId::Decimal: {
      const std::optional<Int128> value = rescale(expression, type.scale, power_of_ten(type.precision) - 1);
      // Past 38 digits DuckDB may round the constant or the column.
      const bool wide = value && type.precision - type.scale + as_decimal(expression)->scale > 38;
      return value && !wide ? Converted(*value) : std::nullopt;
    }
    case TypeId::Float:
    case TypeId::Double:
      return to_floating(expression, type.id == TypeId::Float);
    default:
      return std::nullopt;
  }
}

}  // namespace floeline::sql
