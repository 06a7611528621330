#include "sql/syntax/constants.h"

#include <cmath>

#include <nlohmann/json.hpp>

#include "base/hex.h"
#include "base/iso_time.h"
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

Converted to_date(std::string_view text) {
  const std::optional<Instant> instant = parse_instant(text);
  return instant && instant->form == Instant::Form::Date ? Converted(instant->days()) : std::nullopt;
}

/// ISO 8601 in UTC. Other spellings and zones are left to DuckDB.
std::optional<Instant> to_utc_instant(std::string_view text) {
  const std::optional<Instant> instant = parse_instant(text);
  return instant && instant->offset_seconds == 0 ? instant : std::nullopt;
}

Converted to_uuid(std::string_view text) {
  return parse_uuid(text).transform([](const auto& bytes) { return std::string(bytes.begin(), bytes.end()); });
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
    case TypeId::Date:
      return is("DATE") ? to_date(text) : std::nullopt;
    case TypeId::Timestamp:
    case TypeId::TimestampTz:
      return is("TIMESTAMP") || is("TIMESTAMP WITH TIME ZONE") || (is("DATE") && text.size() == 10)
                 ? to_utc_instant(text).and_then(&Instant::micros)
                 : std::nullopt;
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return is("TIMESTAMP_NS") ? to_utc_instant(text).and_then(&Instant::nanos) : std::nullopt;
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
