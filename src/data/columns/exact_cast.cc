#include "data/columns/exact_cast.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/scalar.h>
#include <arrow/util/utf8.h>
#include <arrow/util/value_parsing.h>

#include "base/bytes.h"
#include "base/hex.h"
#include "base/text.h"
#include "data/columns/array_parts.h"
#include "data/columns/arrow_types.h"
#include "data/columns/exact_number.h"
#include "exec/arrow_status.h"

namespace floeline::data {
namespace {

using iceberg::Int128;
using iceberg::Type;
using iceberg::TypeId;

constexpr std::int64_t kSecondsPerDay = 86'400;

/// Types of one family hold the same kind of thing.
enum class Family : std::uint8_t { Other, Boolean, Number, Instant, Time, Text, Bytes };

Family family_of(const arrow::DataType& type) {
  const arrow::Type::type id = type.id();
  if (arrow::is_numeric(id) || arrow::is_decimal(id)) {
    return Family::Number;
  }
  if (arrow::is_date(id) || id == arrow::Type::TIMESTAMP) {
    return Family::Instant;
  }
  if (arrow::is_time(id)) {
    return Family::Time;
  }
  if (arrow::is_string(id) || id == arrow::Type::STRING_VIEW) {
    return Family::Text;
  }
  if (arrow::is_binary(id) || id == arrow::Type::BINARY_VIEW || id == arrow::Type::FIXED_SIZE_BINARY) {
    return Family::Bytes;
  }
  return id == arrow::Type::BOOL ? Family::Boolean : Family::Other;
}

/// The decimal places of the type's stored integers. Times count seconds, and so do dates, once they are multiplied.
int scale_of(const arrow::DataType& type) {
  if (arrow::is_decimal(type.id())) {
    return static_cast<const arrow::DecimalType&>(type).scale();
  }
  if (type.id() == arrow::Type::TIMESTAMP) {
    return 3 * static_cast<const arrow::TimestampType&>(type).unit();
  }
  if (arrow::is_time(type.id())) {
    return 3 * static_cast<const arrow::TimeType&>(type).unit();
  }
  return type.id() == arrow::Type::DATE64 ? 3 : 0;
}

/// Seconds since the epoch, from text that Arrow's own cast accepts. Nanoseconds are tried second, since they allow
/// more decimal places but fewer years.
std::optional<ExactNumber> parse_instant(std::string_view text) {
  for (const auto unit : {arrow::TimeUnit::MICRO, arrow::TimeUnit::NANO}) {
    std::int64_t count = 0;
    if (arrow::internal::ParseTimestampISO8601(text.data(), text.size(), unit, &count)) {
      return ExactNumber{count, 3 * unit};
    }
  }
  return std::nullopt;
}

/// Seconds since midnight.
std::optional<ExactNumber> parse_time(std::string_view text) {
  static const arrow::Time64Type type(arrow::TimeUnit::NANO);
  std::int64_t nanos = 0;
  return arrow::internal::ParseValue(type, text.data(), text.size(), &nanos) ? std::optional(ExactNumber{nanos, 9})
                                                                             : std::nullopt;
}

std::optional<bool> parse_boolean(std::string_view text) {
  if (text == "1" || equals_ignoring_case(text, "true")) {
    return true;
  }
  return text == "0" || equals_ignoring_case(text, "false") ? std::optional(false) : std::nullopt;
}

std::string_view text_at(const arrow::Array& array, std::int64_t index) {
  return static_cast<const arrow::BinaryArray&>(array).GetView(index);
}

/// Text such as "007" or "+49" is a code, which a number would not give back.
bool is_code(std::string_view text) { return text.starts_with('+') || has_leading_zeros(text); }

/// Reads the elements of an array of numbers, instants, times or text as exact numbers.
class NumberReader {
 public:
  NumberReader(const arrow::Array& array, Family target)
      : array_(array),
        id_(array.type_id()),
        target_(target),
        width_(array.type()->byte_width()),
        scale_(scale_of(*array.type())),
        is_unsigned_(arrow::is_unsigned_integer(id_)) {}

  std::optional<ExactNumber> operator()(std::int64_t index) const {
    if (id_ == arrow::Type::STRING) {
      const std::string_view text = text_at(array_, index);
      if (target_ == Family::Number) {
        return is_code(text) ? std::nullopt : ExactNumber::parse(text);
      }
      return target_ == Family::Instant ? parse_instant(text) : parse_time(text);
    }
    const std::uint8_t* slot = array_.data()->buffers[1]->data() + (array_.offset() + index) * width_;
    if (id_ == arrow::Type::FLOAT || id_ == arrow::Type::DOUBLE) {
      return id_ == arrow::Type::FLOAT ? ExactNumber::of(load<float>(slot)) : ExactNumber::of(load<double>(slot));
    }
    const Int128 stored = integer_at(slot);
    if (id_ == arrow::Type::DECIMAL256 && load<Int128>(slot + sizeof stored) != (stored < 0 ? -1 : 0)) {
      return ExactNumber::parse(describe_element(array_, index));
    }
    return ExactNumber{id_ == arrow::Type::DATE32 ? stored * kSecondsPerDay : stored, scale_};
  }

 private:
  template <typename Signed>
  [[nodiscard]] Int128 widen(const std::uint8_t* slot) const {
    return is_unsigned_ ? Int128{load<std::make_unsigned_t<Signed>>(slot)} : Int128{load<Signed>(slot)};
  }

  [[nodiscard]] Int128 integer_at(const std::uint8_t* slot) const {
    switch (width_) {
      case 1:
        return widen<std::int8_t>(slot);
      case 2:
        return widen<std::int16_t>(slot);
      case 4:
        return widen<std::int32_t>(slot);
      case 8:
        return widen<std::int64_t>(slot);
      default:
        return load<Int128>(slot);
    }
  }

  const arrow::Array& array_;
  arrow::Type::type id_;
  Family target_;
  int width_;
  int scale_;
  bool is_unsigned_;
};

/// `convert(i, slot)` fills the slot of each element that is not NULL, or gives false.
template <typename Convert>
CastResult fill_slots(const arrow::Array& input, const ArrowType& type, const Convert& convert) {
  const int width = type->byte_width();
  Buffer values = zeroed_buffer(input.length() * width);
  std::uint8_t* slots = values->mutable_data();
  CastResult result;
  for (std::int64_t i = 0; i < input.length(); ++i) {
    if (input.IsValid(i) && !convert(i, slots + i * width)) {
      result.failed.push_back(i);
    }
  }
  result.values = make_fixed_width(type, input, std::move(values));
  return result;
}

template <typename T>
bool store(const std::optional<T>& value, std::uint8_t* slot) {
  if (value) {
    std::memcpy(slot, &*value, sizeof(T));
  }
  return value.has_value();
}

/// To any type that is stored as an integer, which lies in [least, greatest].
template <typename T>
CastResult to_integers(const arrow::Array& input, const ArrowType& type, T least = std::numeric_limits<T>::min(),
                       T greatest = std::numeric_limits<T>::max()) {
  const NumberReader read(input, family_of(*type));
  const int scale = scale_of(*type);
  const bool in_days = type->id() == arrow::Type::DATE32;
  return fill_slots(input, type, [&](std::int64_t i, std::uint8_t* slot) {
    const auto number = read(i);
    auto value = number ? number->unscaled_at(scale) : std::nullopt;
    if (value && in_days) {
      value = *value % kSecondsPerDay == 0 ? std::optional(*value / kSecondsPerDay) : std::nullopt;
    }
    return value && *value >= least && *value <= greatest && store(std::optional(static_cast<T>(*value)), slot);
  });
}

template <typename T>
CastResult to_floating(const arrow::Array& input, const ArrowType& type) {
  const auto from_double = [](double value) {
    if constexpr (std::is_same_v<T, float>) {
      return narrow_to_float(value);
    } else {
      return std::optional(value);
    }
  };
  const NumberReader read(input, Family::Number);
  const arrow::Type::type source = input.type_id();
  return fill_slots(input, type, [&](std::int64_t i, std::uint8_t* slot) {
    switch (source) {
      case arrow::Type::FLOAT:
        return store(from_double(input.data()->GetValues<float>(1)[i]), slot);
      case arrow::Type::DOUBLE:
        return store(from_double(input.data()->GetValues<double>(1)[i]), slot);
      case arrow::Type::STRING:
        return !is_code(text_at(input, i)) && store(parse_double(text_at(input, i)).and_then(from_double), slot);
      default:
        return store(read(i).and_then(&ExactNumber::to_floating<T>), slot);
    }
  });
}

CastResult to_booleans(const arrow::Array& text) {
  CastResult result;
  std::vector<bool> bits(text.length());
  for (std::int64_t i = 0; i < text.length(); ++i) {
    const auto value = text.IsValid(i) ? parse_boolean(text_at(text, i)) : false;
    bits[i] = value.value_or(false);
    if (!value) {
      result.failed.push_back(i);
    }
  }
  result.values = make_fixed_width(arrow::boolean(), text, bitmap_of(bits));
  return result;
}

CastResult to_fixed(const arrow::Array& input, const ArrowType& type) {
  const bool spells_uuids = input.type_id() == arrow::Type::STRING && type->id() == arrow::Type::EXTENSION;
  return fill_slots(input, type, [&, width = type->byte_width()](std::int64_t i, std::uint8_t* slot) {
    const std::string_view bytes = text_at(input, i);
    if (spells_uuids) {
      return store(parse_uuid(bytes), slot);
    }
    if (std::ssize(bytes) == width) {
      std::memcpy(slot, bytes.data(), width);
    }
    return std::ssize(bytes) == width;
  });
}

/// The elements of a string or binary array that are not UTF-8.
std::vector<std::int64_t> find_invalid_text(const arrow::BinaryArray& array) {
  arrow::util::InitializeUTF8();
  std::vector<std::int64_t> invalid;
  if (array.total_values_length() == 0) {
    return invalid;
  }
  // One pass over all the bytes settles it, unless a character straddles two elements.
  const std::uint8_t* bytes = array.raw_data();
  const std::int32_t* offsets = array.raw_value_offsets();
  const auto starts_midway = [&, end = offsets[array.length()]](std::int32_t offset) {
    return offset < end && (bytes[offset] & 0xC0) == 0x80;
  };
  if (arrow::util::ValidateUTF8(bytes + offsets[0], array.total_values_length()) &&
      std::none_of(offsets, offsets + array.length(), starts_midway)) {
    return invalid;
  }
  for (std::int64_t i = 0; i < array.length(); ++i) {
    if (array.IsValid(i) && !arrow::util::ValidateUTF8(array.GetView(i))) {
      invalid.push_back(i);
    }
  }
  return invalid;
}

CastResult to_unknown(const arrow::Array& input) {
  CastResult result{exec::unwrap(arrow::MakeArrayOfNull(arrow::null(), input.length()))};
  for (std::int64_t i = 0; i < input.length(); ++i) {
    if (input.IsValid(i)) {
      result.failed.push_back(i);
    }
  }
  return result;
}

/// Leaves one layout for text, one for bytes and two for floating point.
exec::Array in_plain_layout(const exec::Array& input) {
  const Family family = family_of(*input->type());
  ArrowType plain = input->type();
  if (family == Family::Text || family == Family::Bytes) {
    plain = family == Family::Text ? arrow::utf8() : arrow::binary();
  } else if (input->type_id() == arrow::Type::HALF_FLOAT) {
    plain = arrow::float32();
  }
  if (plain->id() == input->type_id()) {
    return input;
  }
  return exec::unwrap(arrow::compute::Cast(*input, plain), ErrorKind::Input);
}

/// Whether every value of `source` is a value of `target`, in the same bytes.
bool has_layout_of(const arrow::DataType& source, const arrow::DataType& target) {
  switch (source.id()) {
    case arrow::Type::TIMESTAMP:
      return target.id() == source.id() && scale_of(source) == scale_of(target);
    case arrow::Type::DECIMAL128:
      return target.id() == source.id() && scale_of(source) == scale_of(target) &&
             static_cast<const arrow::DecimalType&>(source).precision() <=
                 static_cast<const arrow::DecimalType&>(target).precision();
    case arrow::Type::FIXED_SIZE_BINARY:
      return source.byte_width() == target.byte_width();
    default:
      return source.Equals(target);
  }
}

exec::Array relabelled(const exec::Array& input, const ArrowType& type) {
  return input->type()->Equals(type) ? input : with_type(input, type);
}

}  // namespace

bool can_cast(const arrow::DataType& source, const Type& target) {
  if (source.id() == arrow::Type::NA || target.id == TypeId::Unknown) {
    return true;
  }
  const Family from = family_of(source);
  const Family to = target.id == TypeId::Uuid ? Family::Bytes : family_of(*to_arrow(target));
  if (target.id == TypeId::Geometry || target.id == TypeId::Geography) {
    return from == Family::Bytes;
  }
  return to != Family::Other && (from == to || from == Family::Text || (from == Family::Bytes && to == Family::Text));
}

CastResult cast_exactly(const exec::Array& input, const Type& target) {
  const ArrowType type = to_arrow(target);
  if (target.id != TypeId::String && has_layout_of(*input->type(), *type)) {
    return {relabelled(input, type)};
  }
  if (input->type_id() == arrow::Type::NA) {
    return {exec::unwrap(arrow::MakeArrayOfNull(type, input->length()))};
  }
  const exec::Array plain = in_plain_layout(input);
  switch (target.id) {
    case TypeId::Boolean:
      return to_booleans(*plain);
    case TypeId::Int:
    case TypeId::Date:
      return to_integers<std::int32_t>(*plain, type);
    case TypeId::Long:
    case TypeId::Timestamp:
    case TypeId::TimestampTz:
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return to_integers<std::int64_t>(*plain, type);
    case TypeId::Time:
      return to_integers<std::int64_t>(*plain, type, 0, kSecondsPerDay * 1'000'000 - 1);
    case TypeId::Decimal:
      return to_integers<Int128>(*plain, type, 1 - power_of_ten(target.precision), power_of_ten(target.precision) - 1);
    case TypeId::Float:
      return to_floating<float>(*plain, type);
    case TypeId::Double:
      return to_floating<double>(*plain, type);
    case TypeId::Uuid:
    case TypeId::Fixed:
      return to_fixed(*plain, type);
    case TypeId::String:
      return {relabelled(plain, type), find_invalid_text(static_cast<const arrow::BinaryArray&>(*plain))};
    case TypeId::Unknown:
      return to_unknown(*plain);
    default:
      ensure(type->id() == arrow::Type::BINARY, "a cast's target is primitive");
      return {relabelled(plain, type)};
  }
}

std::string describe_element(const arrow::Array& array, std::int64_t index) {
  const auto scalar = exec::unwrap(array.GetScalar(index));
  const Family family = family_of(*array.type());
  if (family == Family::Text || family == Family::Bytes) {
    return fmt::format("'{}'", printable(static_cast<const arrow::BaseBinaryScalar&>(*scalar).view()));
  }
  return printable(scalar->ToString());
}

}  // namespace floeline::data
