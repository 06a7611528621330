#pragma once

// Every row in memory has the one Arrow type that stands for its Iceberg type:
//
//   boolean, int, long, float, double   bool, int32, int64, float32, float64
//   decimal, date, time                 decimal128, date32, time64[us]
//   timestamps                          timestamp[us] or [ns], with zone "UTC" for the tz types
//   string, binary, geometry, fixed     utf8, binary, binary, fixed_size_binary
//   uuid, unknown                       the arrow.uuid extension, null
//   variant                             struct<metadata: binary, value: binary>
//   struct, list, map                   struct, list<element>, map<key, value>
//
// Arrow fields carry no ids and are all nullable, map keys aside. Whether a column is required is checked on writing.

#include "exec/rows.h"
#include "iceberg/types/value.h"

namespace floeline::data {

std::shared_ptr<arrow::DataType> to_arrow(const iceberg::Type& type);
exec::SchemaPtr to_arrow(std::span<const iceberg::Field> fields);

/// The narrowest Iceberg type that holds every value of any Arrow type, with optional fields of id 0. Below format
/// version 3, nanoseconds become microseconds (conform() refuses a value that would change) and null becomes string.
/// Throws Unsupported, naming the column, for a type with no counterpart, such as an interval.
iceberg::Type from_arrow(const arrow::Field& field, int format_version);
std::vector<iceberg::Field> from_arrow(const arrow::Schema& schema, int format_version);

/// One element of an array of a primitive type.
iceberg::Value value_at(const arrow::Array& array, std::int64_t index);
/// The values, of a primitive type, as an array.
exec::Array array_of(const iceberg::Type& type, std::span<const iceberg::Value> values);
/// `length` copies of a value, which may be NULL.
exec::Array repeat(const iceberg::Type& type, const iceberg::Value& value, std::int64_t length);

enum class DefaultKind : std::uint8_t { Initial, Write };

/// `length` copies of a default given as JSON text, or of NULL if there is none. The type may be nested: a struct
/// member that the JSON leaves out gets its own initial or write default, as `kind` says.
exec::Array repeat_default(const iceberg::Type& type, const std::optional<std::string>& json, std::int64_t length,
                           DefaultKind kind = DefaultKind::Initial);

/// The members of the struct that stands for a variant.
const std::vector<iceberg::Field>& variant_members();

/// Extracts the nested struct member `path.back()` from `column`, the array of `path.front()`. A value is NULL wherever
/// an enclosing struct is.
exec::Array nested_column(const exec::Array& column, std::span<const iceberg::Field* const> path);

}  // namespace floeline::data
