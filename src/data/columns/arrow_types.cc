#include "data/columns/arrow_types.h"

#include <arrow/extension/uuid.h>
#include <arrow/type.h>

#include "base/error.h"
#include "base/text.h"

namespace floeline::data {
namespace {

using iceberg::Field;
using iceberg::Type;
using iceberg::TypeId;

arrow::FieldVector arrow_fields(std::span<const Field> fields) {
  arrow::FieldVector result;
  for (const Field& field : fields) {
    result.push_back(arrow::field(field.name, to_arrow(field.type)));
  }
  return result;
}

/// Finds the Iceberg type of one column.
struct TypeFinder {
  const arrow::Field& column;
  bool has_v3_types;

  [[noreturn]] void refuse(const arrow::DataType& type) const {
    throw Error(ErrorKind::Unsupported, "Column {} holds {}, for which Iceberg has no type", printable(column.name()),
                printable(type.ToString()))
        .with_hint("Cast it to another type, or leave it out.");
  }

  [[nodiscard]] Type of_decimal(const arrow::DecimalType& type) const {
    const int scale = std::max(type.scale(), 0);
    const int precision = std::max(type.precision() - type.scale(), 0) + scale;
    if (precision > iceberg::kMaxDecimalPrecision) {
      refuse(type);
    }
    return {.id = TypeId::Decimal, .precision = precision, .scale = scale};
  }

  [[nodiscard]] Type of_timestamp(const arrow::TimestampType& type) const {
    if (type.unit() == arrow::TimeUnit::NANO && has_v3_types) {
      return {type.timezone().empty() ? TypeId::TimestampNs : TypeId::TimestampTzNs};
    }
    return {type.timezone().empty() ? TypeId::Timestamp : TypeId::TimestampTz};
  }

  [[nodiscard]] Type of_extension(const arrow::ExtensionType& type, int depth) const {
    const std::string name = type.extension_name();
    if (name == "arrow.uuid") {
      return {TypeId::Uuid};
    }
    if (name == "arrow.opaque") {
      refuse(type);
    }
    return name.ends_with("parquet.variant") && has_v3_types ? Type{TypeId::Variant} : of(*type.storage_type(), depth);
  }

  [[nodiscard]] Type of_struct(const arrow::DataType& type, int depth) const {
    if (type.num_fields() == 0) {
      refuse(type);
    }
    Type result{TypeId::Struct};
    for (const auto& member : type.fields()) {
      result.fields.push_back({.name = member->name(), .type = of(*member->type(), depth + 1)});
    }
    return result;
  }

  [[nodiscard]] Type of(const arrow::DataType& type, int depth) const {
    if (depth > iceberg::kMaxTypeDepth) {
      throw Error(ErrorKind::Unsupported, "Column {} is nested more than {} deep", printable(column.name()),
                  iceberg::kMaxTypeDepth);
    }
    using enum arrow::Type::type;
    switch (type.id()) {
      case NA:
        return {has_v3_types ? TypeId::Unknown : TypeId::String};
      case BOOL:
        return {TypeId::Boolean};
      case INT8:
      case INT16:
      case INT32:
      case UINT8:
      case UINT16:
        return {TypeId::Int};
      case INT64:
      case UINT32:
        return {TypeId::Long};
      case UINT64:
        return {.id = TypeId::Decimal, .precision = 20};
      case HALF_FLOAT:
      case FLOAT:
        return {TypeId::Float};
      case DOUBLE:
        return {TypeId::Double};
      case DECIMAL32:
      case DECIMAL64:
      case DECIMAL128:
      case DECIMAL256:
        return of_decimal(static_cast<const arrow::DecimalType&>(type));
      case DATE32:
      case DATE64:
        return {TypeId::Date};
      case TIME32:
      case TIME64:
        return {TypeId::Time};
      case TIMESTAMP:
        return of_timestamp(static_cast<const arrow::TimestampType&>(type));
      case STRING:
      case LARGE_STRING:
      case STRING_VIEW:
        return {TypeId::String};
      case BINARY:
      case LARGE_BINARY:
      case BINARY_VIEW:
        return {TypeId::Binary};
      case FIXED_SIZE_BINARY:
        return {.id = TypeId::Fixed, .length = type.byte_width()};
      case DICTIONARY:
        return of(*static_cast<const arrow::DictionaryType&>(type).value_type(), depth);
      case EXTENSION:
        return of_extension(static_cast<const arrow::ExtensionType&>(type), depth);
      case STRUCT:
        return of_struct(type, depth);
      case LIST:
      case LARGE_LIST:
      case FIXED_SIZE_LIST:
      case LIST_VIEW:
      case LARGE_LIST_VIEW:
        return {.id = TypeId::List, .fields = {{.name = "element", .type = of(*type.field(0)->type(), depth + 1)}}};
      case MAP: {
        const auto& map = static_cast<const arrow::MapType&>(type);
        return {.id = TypeId::Map,
                .fields = {{.name = "key", .type = of(*map.key_type(), depth + 1), .required = true},
                           {.name = "value", .type = of(*map.item_type(), depth + 1)}}};
      }
      default:
        refuse(type);
    }
  }
};

}  // namespace

const std::vector<Field>& variant_members() {
  static const std::vector<Field> members = {{.name = "metadata", .type = {TypeId::Binary}, .required = true},
                                             {.name = "value", .type = {TypeId::Binary}, .required = true}};
  return members;
}

std::shared_ptr<arrow::DataType> to_arrow(const Type& type) {
  switch (type.id) {
    case TypeId::Boolean:
      return arrow::boolean();
    case TypeId::Int:
      return arrow::int32();
    case TypeId::Long:
      return arrow::int64();
    case TypeId::Float:
      return arrow::float32();
    case TypeId::Double:
      return arrow::float64();
    case TypeId::Decimal:
      // Arrow aborts on any other precision.
      ensure(type.precision >= 1 && type.precision <= iceberg::kMaxDecimalPrecision, "a decimal has 1 to 38 digits");
      return arrow::decimal128(type.precision, type.scale);
    case TypeId::Date:
      return arrow::date32();
    case TypeId::Time:
      return arrow::time64(arrow::TimeUnit::MICRO);
    case TypeId::Timestamp:
      return arrow::timestamp(arrow::TimeUnit::MICRO);
    case TypeId::TimestampTz:
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case TypeId::TimestampNs:
      return arrow::timestamp(arrow::TimeUnit::NANO);
    case TypeId::TimestampTzNs:
      return arrow::timestamp(arrow::TimeUnit::NANO, "UTC");
    case TypeId::String:
      return arrow::utf8();
    case TypeId::Uuid:
      return arrow::extension::uuid();
    case TypeId::Fixed:
      return arrow::fixed_size_binary(type.length);
    case TypeId::Binary:
    case TypeId::Geometry:
    case TypeId::Geography:
      return arrow::binary();
    case TypeId::Unknown:
      return arrow::null();
    case TypeId::Variant:
      return arrow::struct_(arrow_fields(variant_members()));
    case TypeId::Struct:
      return arrow::struct_(arrow_fields(type.fields));
    case TypeId::List:
      return arrow::list(arrow::field("element", to_arrow(type.fields[0].type)));
    case TypeId::Map:
      return arrow::map(to_arrow(type.fields[0].type), to_arrow(type.fields[1].type));
  }
  std::unreachable();
}

exec::SchemaPtr to_arrow(std::span<const Field> fields) { return arrow::schema(arrow_fields(fields)); }

Type from_arrow(const arrow::Field& field, int format_version) {
  return TypeFinder{field, format_version >= 3}.of(*field.type(), 0);
}

std::vector<Field> from_arrow(const arrow::Schema& schema, int format_version) {
  std::vector<Field> fields;
  for (const auto& field : schema.fields()) {
    fields.push_back({.name = field->name(), .type = from_arrow(*field, format_version)});
  }
  return fields;
}

}  // namespace floeline::data
