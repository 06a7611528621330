#include "formats/avro/logical_types.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "formats/debezium/debezium.h"
#include "iceberg/types/calendar.h"
#include "iceberg/types/value.h"

namespace floeline::formats {
namespace {

using iceberg::TypeId;

/// The unit of a date, time or timestamp that is sent as an integer.
struct TimeUnit {
  TypeId type;
  /// How many of the Iceberg type's units make one of these.
  std::int64_t ticks = 1;
};

constexpr std::string_view kNanoTime = "io.debezium.time.NanoTime";

const TimeUnit* time_unit_of(const avro::Type& type) {
  using enum TypeId;
  static const std::map<std::string, TimeUnit, std::less<>> units = {
      {"date", {Date}},
      {"time-millis", {Time, 1000}},
      {"time-micros", {Time}},
      {"timestamp-millis", {TimestampTz, 1000}},
      {"timestamp-micros", {TimestampTz}},
      {"timestamp-nanos", {TimestampTzNs}},
      {"local-timestamp-millis", {Timestamp, 1000}},
      {"local-timestamp-micros", {Timestamp}},
      {"local-timestamp-nanos", {TimestampNs}},
      {"org.apache.kafka.connect.data.Date", {Date}},
      {"org.apache.kafka.connect.data.Time", {Time, 1000}},
      {"org.apache.kafka.connect.data.Timestamp", {Timestamp, 1000}},
      {"io.debezium.time.Date", {Date}},
      {"io.debezium.time.Time", {Time, 1000}},
      {"io.debezium.time.MicroTime", {Time}},
      {std::string(kNanoTime), {Time}},
      {"io.debezium.time.Timestamp", {Timestamp, 1000}},
      {"io.debezium.time.MicroTimestamp", {Timestamp}},
      {"io.debezium.time.NanoTimestamp", {TimestampNs}}};
  const auto found = type.logical_type.empty() ? units.end() : units.find(type.logical_type);
  return found == units.end() ? nullptr : &found->second;
}

bool is_decimal_type(const avro::Type& type) {
  return type.logical_type == "decimal" || type.logical_type == "org.apache.kafka.connect.data.Decimal";
}

iceberg::Type integer_column_type(const avro::Type& type, int format_version) {
  const TimeUnit* unit = time_unit_of(type);
  if (unit == nullptr) {
    return {.id = type.kind == avro::Kind::Int ? TypeId::Int : TypeId::Long};
  }
  // Iceberg's time ends at microseconds.
  if (type.logical_type == kNanoTime) {
    return {.id = TypeId::String};
  }
  if (iceberg::counts_nanoseconds(unit->type) && format_version < 3) {
    return {.id = iceberg::has_time_zone(unit->type) ? TypeId::TimestampTz : TypeId::Timestamp};
  }
  return {.id = unit->type};
}

iceberg::Type bytes_column_type(const avro::Type& type) {
  if (!is_decimal_type(type)) {
    return {.id = type.logical_type == "uuid" ? TypeId::Uuid : TypeId::Binary};
  }
  const int precision = type.precision > 0 ? type.precision : iceberg::kMaxDecimalPrecision;
  if (precision > iceberg::kMaxDecimalPrecision || type.scale < 0 || type.scale > precision) {
    return {.id = TypeId::String};
  }
  return {.id = TypeId::Decimal, .precision = precision, .scale = type.scale};
}

TypeId text_column_type(const avro::Type& type) {
  if (type.logical_type == "uuid" || type.logical_type == "io.debezium.data.Uuid") {
    return TypeId::Uuid;
  }
  return type.logical_type == "io.debezium.time.ZonedTimestamp" ? TypeId::TimestampTz : TypeId::String;
}

std::optional<iceberg::Type> column_type_of(const avro::Type& given, int format_version) {
  using enum avro::Kind;
  const avro::Type& type = given.without_null();
  switch (type.kind) {
    case Null:
      return std::nullopt;
    case Boolean:
      return iceberg::Type{.id = TypeId::Boolean};
    case Int:
    case Long:
      return integer_column_type(type, format_version);
    case Float:
    case Double:
      return iceberg::Type{.id = type.kind == Float ? TypeId::Float : TypeId::Double};
    case Bytes:
    case Fixed:
      return bytes_column_type(type);
    case String:
    case Enum:
    case Union:
      return iceberg::Type{.id = text_column_type(type)};
    case Record:
      if (auto fields = columns_of_record(type, format_version);
          !fields.empty() && type.logical_type != kVariableScaleDecimal) {
        return iceberg::Type{.id = TypeId::Struct, .fields = std::move(fields)};
      }
      return iceberg::Type{.id = TypeId::String};
    case Array:
    case Map:
      return column_type_of(*type.items, format_version).transform([&](iceberg::Type items) {
        const iceberg::Field key{.name = "key", .type = {.id = TypeId::String}, .required = true};
        iceberg::Type container{.id = type.kind == Array ? TypeId::List : TypeId::Map};
        if (type.kind == Map) {
          container.fields.push_back(key);
        }
        container.fields.push_back({.name = type.kind == Array ? "element" : "value", .type = std::move(items)});
        return container;
      });
  }
  std::unreachable();
}

/// The decimal digits of a big-endian number, least significant first.
std::string decimal_digits_of(std::vector<std::uint8_t> magnitude) {
  std::string digits;
  while (std::ranges::any_of(magnitude, [](std::uint8_t byte) { return byte != 0; })) {
    int remainder = 0;
    for (std::uint8_t& byte : magnitude) {
      const int part = (remainder << 8) | byte;
      byte = static_cast<std::uint8_t>(part / 10);
      remainder = part % 10;
    }
    digits += static_cast<char>('0' + remainder);
  }
  return digits;
}

/// "infinity" or "-infinity" if Debezium sends this number for that value of PostgreSQL. Otherwise empty.
std::string_view infinity_in(TypeId type, iceberg::Int128 ticks) {
  // Infinite dates overflow in Debezium, to one number in a snapshot and to another in the log.
  if (type == TypeId::Date) {
    return ticks == -622'191'234 || ticks == -2'147'472'692   ? "infinity"
           : ticks == -625'821'272 || ticks == -2'147'472'691 ? "-infinity"
                                                              : "";
  }
  constexpr std::int64_t kBeyondAnyMicros = 9'223'372'000'000'000'000;
  return ticks > kBeyondAnyMicros ? "infinity" : ticks < -kBeyondAnyMicros ? "-infinity" : "";
}

/// A duration as HH:MM:SS, with any number of hours.
std::string span_text(iceberg::Int128 nanos) {
  constexpr std::int64_t kSecond = 1'000'000'000;
  const iceberg::Int128 length = nanos < 0 ? -nanos : nanos;
  const iceberg::Int128 seconds = length / kSecond;
  std::string fraction = fmt::format(".{:09}", length % kSecond);
  fraction.erase(fraction.find_last_not_of(".0") + 1);
  return fmt::format("{}{:02}:{:02}:{:02}{}", nanos < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60, seconds % 60,
                     fraction);
}

}  // namespace

std::vector<iceberg::Field> columns_of_record(const avro::Type& record, int format_version, bool times_are_spans) {
  std::vector<iceberg::Field> columns;
  for (const avro::Field& field : record.without_null().fields) {
    if (auto type = column_type_of(*field.type, format_version)) {
      type->id = times_are_spans && type->id == TypeId::Time ? TypeId::String : type->id;
      columns.push_back({.name = field.name, .type = std::move(*type)});
    }
  }
  return columns;
}

std::optional<std::string> temporal_text(const avro::Type& type, std::int64_t value) {
  const TimeUnit* unit = time_unit_of(type);
  if (unit == nullptr) {
    return std::nullopt;
  }
  const iceberg::Int128 ticks = iceberg::Int128{value} * unit->ticks;
  if (unit->type == TypeId::Time) {
    return span_text(type.logical_type == kNanoTime ? ticks : ticks * 1000);
  }
  if (const auto finite = nearest_finite(infinity_in(unit->type, ticks), unit->type)) {
    return std::string(*finite);
  }
  if (unit->type == TypeId::Date ? ticks != static_cast<std::int32_t>(ticks)
                                 : ticks != static_cast<std::int64_t>(ticks)) {
    throw Error(ErrorKind::Corrupt, "{} as {} does not fit {}", value, type.logical_type,
                iceberg::to_string({.id = unit->type}));
  }
  return iceberg::to_display({.id = unit->type}, static_cast<std::int64_t>(ticks));
}

std::string_view finite_text(const avro::Type& type, std::string_view text) {
  return text.ends_with("infinity") ? nearest_finite(text, text_column_type(type)).value_or(text) : text;
}

std::string bytes_text(const avro::Type& type, std::string_view bytes) {
  return is_decimal_type(type) ? decimal_text(bytes, type.scale)
                               : iceberg::to_display({.id = TypeId::Binary}, std::string(bytes));
}

std::string decimal_text(std::string_view unscaled, std::int64_t scale) {
  constexpr std::int64_t kMostDigits = 1000;
  if (unscaled.empty() || std::ssize(unscaled) > kMostDigits / 2 || scale < -kMostDigits || scale > kMostDigits) {
    throw Error(ErrorKind::Corrupt, "a decimal has no bytes, or more than about {} digits", kMostDigits);
  }
  std::vector<std::uint8_t> magnitude(unscaled.begin(), unscaled.end());
  const bool is_negative = magnitude.front() >= 0x80;
  if (is_negative) {
    int carry = 1;
    for (auto byte = magnitude.rbegin(); byte != magnitude.rend(); ++byte) {
      carry += 0xFF - *byte;
      *byte = static_cast<std::uint8_t>(carry);
      carry >>= 8;
    }
  }
  std::string digits = decimal_digits_of(std::move(magnitude));
  digits.insert(0, digits.empty() ? 0 : std::max<std::int64_t>(0, -scale), '0');
  digits.resize(std::max(std::ssize(digits), std::max<std::int64_t>(0, scale) + 1), '0');
  digits.insert(std::max<std::int64_t>(0, scale), scale > 0 ? "." : "");
  digits += is_negative ? "-" : "";
  return {digits.rbegin(), digits.rend()};
}

}  // namespace floeline::formats
