#include "iceberg/types/value.h"

#include <algorithm>
#include <cmath>

#include "base/bytes.h"
#include "base/error.h"
#include "iceberg/types/calendar.h"

namespace floeline::iceberg {
namespace {

std::strong_ordering compare_doubles(double left, double right) {
  // NaNs are all one value, whatever their sign and payload.
  if (std::isnan(left) || std::isnan(right)) {
    return std::isnan(left) <=> std::isnan(right);
  }
  return std::strong_order(left, right);
}

// Big-endian two's complement, in as few bytes as keep the sign.
std::string decimal_to_bytes(Int128 unscaled) {
  std::size_t size = 1;
  while (size < sizeof unscaled && unscaled >> (8 * size - 1) != (unscaled < 0 ? -1 : 0)) {
    ++size;
  }
  std::string bytes(bytes_of(unscaled).substr(0, size));
  std::ranges::reverse(bytes);
  return bytes;
}

Value decimal_from_bytes(std::string_view bytes) {
  if (bytes.empty() || bytes.size() > sizeof(Int128)) {
    return {};
  }
  Int128 unscaled = static_cast<unsigned char>(bytes.front()) >= 0x80 ? -1 : 0;
  for (const char byte : bytes) {
    unscaled = unscaled << 8 | static_cast<unsigned char>(byte);
  }
  return unscaled;
}

template <typename Stored, typename Held>
Value number_from_bytes(std::string_view bytes) {
  return bytes.size() == sizeof(Stored) ? Value(Held{load<Stored>(bytes.data())}) : Value();
}

Value midnight_of_date(TypeId id, std::string_view bytes) {
  std::int64_t ticks = 0;
  if (__builtin_mul_overflow(load<std::int32_t>(bytes.data()), kSecondsPerDay * ticks_per_second(id), &ticks)) {
    return {};
  }
  return ticks;
}

template <typename T>
const T& held(const Value& value) {
  ensure(std::holds_alternative<T>(value), "a value is of its type");
  return std::get<T>(value);
}

}  // namespace

bool is_nan(const Value& value) {
  const double* number = std::get_if<double>(&value);
  return number != nullptr && std::isnan(*number);
}

std::strong_ordering compare(const Value& left, const Value& right) {
  if (left.index() != right.index()) {
    return left.index() <=> right.index();
  }
  return std::visit(
      [&]<typename T>(const T& value) -> std::strong_ordering {
        if constexpr (std::is_same_v<T, double>) {
          return compare_doubles(value, std::get<T>(right));
        } else {
          return value <=> std::get<T>(right);
        }
      },
      left);
}

std::string to_bytes(const Type& type, const Value& value) {
  switch (type.id) {
    case TypeId::Boolean:
      return std::string(bytes_of(held<bool>(value)));
    case TypeId::Int:
    case TypeId::Date:
      return std::string(bytes_of(static_cast<std::int32_t>(held<std::int64_t>(value))));
    case TypeId::Long:
    case TypeId::Time:
    case TypeId::Timestamp:
    case TypeId::TimestampTz:
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return std::string(bytes_of(held<std::int64_t>(value)));
    case TypeId::Float:
      return std::string(bytes_of(static_cast<float>(held<double>(value))));
    case TypeId::Double:
      return std::string(bytes_of(held<double>(value)));
    case TypeId::Decimal:
      return decimal_to_bytes(held<Int128>(value));
    default:
      return held<std::string>(value);
  }
}

Value from_bytes(const Type& type, std::string_view bytes) {
  const bool narrow = bytes.size() == 4;
  switch (type.id) {
    case TypeId::Boolean:
      return bytes.size() == 1 ? Value(bytes[0] != 0) : Value();
    case TypeId::Int:
    case TypeId::Date:
      return number_from_bytes<std::int32_t, std::int64_t>(bytes);
    case TypeId::Long:
      return narrow ? number_from_bytes<std::int32_t, std::int64_t>(bytes)
                    : number_from_bytes<std::int64_t, std::int64_t>(bytes);
    case TypeId::Timestamp:
    case TypeId::TimestampNs:
      return narrow ? midnight_of_date(type.id, bytes) : number_from_bytes<std::int64_t, std::int64_t>(bytes);
    case TypeId::Time:
    case TypeId::TimestampTz:
    case TypeId::TimestampTzNs:
      return number_from_bytes<std::int64_t, std::int64_t>(bytes);
    case TypeId::Float:
      return number_from_bytes<float, double>(bytes);
    case TypeId::Double:
      return narrow ? number_from_bytes<float, double>(bytes) : number_from_bytes<double, double>(bytes);
    case TypeId::Decimal:
      return decimal_from_bytes(bytes);
    case TypeId::Uuid:
      return bytes.size() == 16 ? Value(std::string(bytes)) : Value();
    case TypeId::String:
    case TypeId::Fixed:  // A bound may be truncated, so its length is not checked.
    case TypeId::Binary:
      return std::string(bytes);
    default:
      return {};
  }
}

}  // namespace floeline::iceberg
