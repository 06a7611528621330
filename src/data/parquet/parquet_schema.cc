#include "data/parquet/parquet_schema.h"

#include <algorithm>
#include <unordered_set>

#include <arrow/type.h>
#include <parquet/schema.h>

#include "avro/schema.h"
#include "base/error.h"
#include "base/text.h"
#include "data/columns/arrow_types.h"

namespace floeline::data {
namespace {

using iceberg::Field;
using iceberg::TypeId;
using parquet::LogicalType;
using parquet::Repetition;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using parquet::schema::NodeVector;

constexpr int kNoId = -1;

struct Encoding {
  parquet::Type::type physical;
  std::shared_ptr<const LogicalType> logical = LogicalType::None();
  int length = -1;
};

Encoding encoding_of_decimal(const iceberg::Type& type) {
  const auto logical = LogicalType::Decimal(type.precision, type.scale);
  if (type.precision <= 18) {
    return {type.precision <= 9 ? parquet::Type::INT32 : parquet::Type::INT64, logical};
  }
  return {parquet::Type::FIXED_LEN_BYTE_ARRAY, logical, arrow::DecimalType::DecimalSize(type.precision)};
}

std::shared_ptr<const LogicalType> spatial_annotation(const iceberg::Type& type) {
  const bool is_geography = type.id == TypeId::Geography;
  const std::size_t comma = is_geography ? type.parameters.rfind(',') : std::string::npos;
  const std::string crs(trim(std::string_view(type.parameters).substr(0, comma)));
  if (!is_geography) {
    return LogicalType::Geometry(crs);
  }
  using enum LogicalType::EdgeInterpolationAlgorithm;
  const std::string algorithm = comma == std::string::npos ? "spherical" : type.parameters.substr(comma + 1);
  for (const auto& [name, value] : {std::pair{"spherical", SPHERICAL},
                                    {"vincenty", VINCENTY},
                                    {"thomas", THOMAS},
                                    {"andoyer", ANDOYER},
                                    {"karney", KARNEY}}) {
    if (equals_ignoring_case(trim(algorithm), name)) {
      return LogicalType::Geography(crs, value);
    }
  }
  throw Error(ErrorKind::Unsupported, "Parquet has no edge algorithm '{}'", printable(algorithm));
}

Encoding encoding_of(const iceberg::Type& type) {
  using enum parquet::Type::type;
  switch (type.id) {
    case TypeId::Boolean:
      return {BOOLEAN};
    case TypeId::Int:
      return {INT32};
    case TypeId::Long:
      return {INT64};
    case TypeId::Float:
      return {FLOAT};
    case TypeId::Double:
      return {DOUBLE};
    case TypeId::Decimal:
      return encoding_of_decimal(type);
    case TypeId::Date:
      return {INT32, LogicalType::Date()};
    case TypeId::Time:
      return {INT64, LogicalType::Time(false, LogicalType::TimeUnit::MICROS)};
    case TypeId::Timestamp:
    case TypeId::TimestampTz:
      return {INT64, LogicalType::Timestamp(type.id == TypeId::TimestampTz, LogicalType::TimeUnit::MICROS,
                                            /*is_from_converted_type=*/false, /*force_set_converted_type=*/true)};
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return {INT64, LogicalType::Timestamp(type.id == TypeId::TimestampTzNs, LogicalType::TimeUnit::NANOS)};
    case TypeId::String:
      return {BYTE_ARRAY, LogicalType::String()};
    case TypeId::Uuid:
      return {FIXED_LEN_BYTE_ARRAY, LogicalType::UUID(), 16};
    case TypeId::Fixed:
      return {FIXED_LEN_BYTE_ARRAY, LogicalType::None(), type.length};
    case TypeId::Geometry:
    case TypeId::Geography:
      return {BYTE_ARRAY, spatial_annotation(type)};
    default:
      ensure(type.id == TypeId::Binary, "a Parquet column's type is primitive");
      return {BYTE_ARRAY};
  }
}

class NodeBuilder {
 public:
  explicit NodeBuilder(std::vector<Leaf>& leaves) : leaves_(leaves) {}

  /// Builds a node for each field. Fields of type `unknown` are not stored, and get none.
  NodeVector build_all(std::span<const Field> fields) {
    NodeVector nodes;
    std::unordered_set<std::string> names;
    for (int place = 0; place < std::ssize(fields); ++place) {
      const Field& field = fields[place];
      if (field.type.id == TypeId::Unknown) {
        continue;
      }
      // Names are sanitised, since other engines split them at dots or pass them through Avro. Readers match by id.
      std::string name = avro::sanitize_name(field.name);
      while (!names.insert(name).second) {
        name += fmt::format("_{}", field.id);
      }
      current_.path.push_back(&field);
      current_.places.push_back(place);
      nodes.push_back(build(field, name));
      current_.path.pop_back();
      current_.places.pop_back();
    }
    return nodes;
  }

 private:
  NodePtr build(const Field& field, const std::string& name) {
    const iceberg::Type& type = field.type;
    const Repetition::type repetition = field.required ? Repetition::REQUIRED : Repetition::OPTIONAL;
    if (type.id == TypeId::Variant) {
      return GroupNode::Make(name, repetition, build_all(variant_members()), LogicalType::Variant(), field.id);
    }
    if (!type.is_nested()) {
      leaves_.push_back(current_);
      const bool in_variant = current_.path.size() > 1 && current_.path.end()[-2]->type.id == TypeId::Variant;
      const Encoding encoding = encoding_of(type);
      return parquet::schema::PrimitiveNode::Make(name, repetition, encoding.logical, encoding.physical,
                                                  encoding.length, in_variant ? kNoId : field.id);
    }
    const NodeVector children = build_all(type.fields);
    if (children.empty() || (type.id != TypeId::Struct && children.size() != type.fields.size())) {
      throw Error(ErrorKind::Unsupported, "Column {} is {}, which Parquet cannot store", printable(current_.name()),
                  printable(iceberg::to_string(type)))
          .with_hint("Give its contents a type.");
    }
    if (type.id == TypeId::Struct) {
      return GroupNode::Make(name, repetition, children, /*logical_type=*/nullptr, field.id);
    }
    const bool is_list = type.id == TypeId::List;
    return GroupNode::Make(name, repetition,
                           {GroupNode::Make(is_list ? "list" : "key_value", Repetition::REPEATED, children)},
                           is_list ? LogicalType::List() : LogicalType::Map(), field.id);
  }

  std::vector<Leaf>& leaves_;
  Leaf current_;
};

}  // namespace

bool Leaf::is_repeated() const {
  return std::ranges::any_of(
      path, [](const Field* step) { return step->type.id == TypeId::List || step->type.id == TypeId::Map; });
}

std::string Leaf::name() const {
  std::vector<std::string> names;
  for (const Field* step : path) {
    names.push_back(step->name);
  }
  return join(names, ".");
}

ParquetSchema::ParquetSchema(std::span<const Field> fields) {
  const NodeVector columns = NodeBuilder(leaves).build_all(fields);
  if (columns.empty()) {
    throw Error(ErrorKind::Unsupported, "The table has no column that Parquet can store")
        .with_hint("Give a column a type.");
  }
  root = std::static_pointer_cast<GroupNode>(GroupNode::Make("table", Repetition::REQUIRED, columns));
}

}  // namespace floeline::data
