#include "iceberg/types/transform.h"

#include <array>
#include <bit>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "iceberg/types/calendar.h"
#include "iceberg/types/utf8.h"

namespace floeline::iceberg {
namespace {

using Kind = Transform::Kind;

// In the order of Kind.
constexpr std::array<std::string_view, 8> kTransformNames = {"identity", "bucket", "truncate", "year",
                                                             "month",    "day",    "hour",     "void"};

bool takes_parameter(Kind kind) { return kind == Kind::Bucket || kind == Kind::Truncate; }

// Murmur3, x86, 32 bits, seed 0.
inline std::uint32_t murmur3(std::string_view bytes) {
  const auto scramble = [](std::uint32_t block) { return std::rotl(block * 0xCC9E'2D51U, 15) * 0x1B87'3593U; };
  std::uint32_t hash = 0;
  std::size_t i = 0;
  for (; i + 4 <= bytes.size(); i += 4) {
    hash = std::rotl(hash ^ scramble(load<std::uint32_t>(bytes.data() + i)), 13) * 5 + 0xE654'6B64U;
  }
  std::uint32_t tail = 0;
  for (int shift = 0; i < bytes.size(); ++i, shift += 8) {
    tail |= std::uint32_t{static_cast<unsigned char>(bytes[i])} << shift;
  }
  hash ^= scramble(tail) ^ static_cast<std::uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85EB'CA6BU;
  hash = (hash ^ hash >> 13) * 0xC2B2'AE35U;
  return hash ^ hash >> 16;
}

std::int64_t bucket_of(std::string_view bytes, std::int32_t buckets) {
  return static_cast<std::int32_t>(murmur3(bytes) & INT32_MAX) % buckets;
}

// Sums wrap around, as they do in Java: the least values land in a partition near the greatest.
template <typename Signed, typename Unsigned>
Signed truncate(Signed value, Signed width) {
  const auto shifted = static_cast<Signed>(static_cast<Unsigned>(value % width) + static_cast<Unsigned>(width));
  return static_cast<Signed>(static_cast<Unsigned>(value) - static_cast<Unsigned>(shifted % width));
}

std::int64_t microseconds_of(TypeId source, std::int64_t value) {
  return counts_nanoseconds(source) ? floor_div(value, 1000) : value;
}

std::int32_t day_of(TypeId source, std::int64_t value) {
  return static_cast<std::int32_t>(
      source == TypeId::Date ? value : floor_div(microseconds_of(source, value), kSecondsPerDay * 1'000'000));
}

}  // namespace

Transform Transform::parse(std::string_view text) {
  const std::size_t bracket = text.find('[');
  const std::string name = to_lower(text.substr(0, bracket));
  for (std::size_t i = 0; i < kTransformNames.size(); ++i) {
    const auto kind = static_cast<Kind>(i);
    if (name != kTransformNames[i] || takes_parameter(kind) != (bracket != std::string_view::npos)) {
      continue;
    }
    if (!takes_parameter(kind)) {
      return {.kind = kind};
    }
    const auto parameter = parse_integer(trim(text.substr(bracket + 1, text.size() - bracket - 2)));
    if (!text.ends_with(']') || !parameter || *parameter < 1 || *parameter > INT32_MAX) {
      throw Error(ErrorKind::Corrupt, "The transform {} needs a number from 1 to {}", printable(text), INT32_MAX);
    }
    return {.kind = kind, .parameter = static_cast<std::int32_t>(*parameter)};
  }
  return {.kind = Kind::Unknown, .unknown_name = std::string(text)};
}

std::string Transform::to_string() const {
  if (kind == Kind::Unknown) {
    return unknown_name;
  }
  const std::string_view name = kTransformNames[std::to_underlying(kind)];
  return takes_parameter(kind) ? fmt::format("{}[{}]", name, parameter) : std::string(name);
}

bool Transform::accepts(const Type& source) const {
  const TypeId id = source.id;
  const bool is_plain =
      !source.is_nested() && id != TypeId::Variant && id != TypeId::Geometry && id != TypeId::Geography;
  switch (kind) {
    case Kind::Identity:
      return is_plain;
    case Kind::Bucket:
      return is_plain && !source.is_floating() && id != TypeId::Boolean && id != TypeId::Unknown;
    case Kind::Truncate:
      return id == TypeId::Int || id == TypeId::Long || id == TypeId::Decimal || id == TypeId::String ||
             id == TypeId::Binary;
    case Kind::Year:
    case Kind::Month:
    case Kind::Day:
      return id == TypeId::Date || is_timestamp(id);
    case Kind::Hour:
      return is_timestamp(id);
    case Kind::Void:
      return true;
    case Kind::Unknown:
      return false;
  }
  std::unreachable();
}

Type Transform::result_type(const Type& source) const {
  switch (kind) {
    case Kind::Identity:
    case Kind::Truncate:
    case Kind::Void:
      return source;
    case Kind::Day:
      return {.id = TypeId::Date};
    case Kind::Unknown:
      return {.id = TypeId::Unknown};
    default:
      return {.id = TypeId::Int};
  }
}

Value Transform::apply(const Type& source, const Value& value) const {
  if (kind == Kind::Void || is_null(value)) {
    return {};
  }
  if (!accepts(source)) {
    throw Error(ErrorKind::Unsupported, "Cannot apply the transform {} to {}", printable(to_string()),
                printable(iceberg::to_string(source)));
  }
  if (kind == Kind::Identity) {
    return value;
  }
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return apply_to_integer(source.id, *integer);
  }
  if (const auto* unscaled = std::get_if<Int128>(&value)) {
    return kind == Kind::Bucket ? Value(bucket_of(to_bytes(source, value), parameter))
                                : Value(truncate<Int128, unsigned __int128>(*unscaled, parameter));
  }
  ensure(std::holds_alternative<std::string>(value), "a value is of its type");
  const std::string_view bytes = std::get<std::string>(value);
  if (kind == Kind::Bucket) {
    return bucket_of(bytes, parameter);
  }
  return std::string(source.id == TypeId::String ? utf8_prefix(bytes, parameter) : bytes.substr(0, parameter));
}

std::int64_t Transform::apply_to_integer(TypeId source, std::int64_t value) const {
  switch (kind) {
    case Kind::Bucket:
      return bucket_of(bytes_of(microseconds_of(source, value)), parameter);
    case Kind::Truncate:
      return source == TypeId::Int ? truncate<std::int32_t, std::uint32_t>(static_cast<std::int32_t>(value), parameter)
                                   : truncate<std::int64_t, std::uint64_t>(value, parameter);
    case Kind::Year:
      return civil_from_days(day_of(source, value)).year - kEpochYear;
    case Kind::Month: {
      const CivilDate date = civil_from_days(day_of(source, value));
      return (date.year - kEpochYear) * 12 + date.month - 1;
    }
    case Kind::Day:
      return day_of(source, value);
    case Kind::Hour:
      return static_cast<std::int32_t>(floor_div(microseconds_of(source, value), kSecondsPerHour * 1'000'000));
    default:
      ensure(kind == Kind::Identity, "the transform gives an integer");
      return value;
  }
}

}  // namespace floeline::iceberg
