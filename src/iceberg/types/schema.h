#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace floeline::iceberg {

// Iceberg's types, fields and schemas.

using FieldId = std::int32_t;

/// Ids that the specification reserves.
constexpr FieldId kFilePathId = 2147483646;
constexpr FieldId kPositionId = 2147483645;
constexpr FieldId kDeleteFilePathId = 2147483546;
constexpr FieldId kDeletePositionId = 2147483545;
constexpr FieldId kRowIdId = 2147483540;
constexpr FieldId kLastUpdatedSequenceNumberId = 2147483539;
/// The highest id that a table's own field may have.
constexpr FieldId kMaxFieldId = 2147483447;

/// Types nested deeper than this are refused.
constexpr int kMaxTypeDepth = 100;
constexpr int kMaxDecimalPrecision = 38;

enum class TypeId : std::uint8_t {
  Boolean,
  Int,
  Long,
  Float,
  Double,
  Decimal,
  Date,
  Time,
  Timestamp,
  TimestampTz,
  TimestampNs,
  TimestampTzNs,
  String,
  Uuid,
  Fixed,
  Binary,
  Unknown,
  Variant,
  Geometry,
  Geography,
  Struct,
  List,
  Map,
};

/// A JSON object of the keys that another engine wrote and that are not modelled here, or empty. It is written back,
/// and takes no part in equality.
struct OtherKeys {
  std::string json;

  bool operator==(const OtherKeys&) const { return true; }
};

struct Field;

struct Type {
  TypeId id = TypeId::Unknown;
  int precision = 0;  ///< Decimal
  int scale = 0;      ///< Decimal
  int length = 0;     ///< Fixed
  /// Geometry and Geography: what stands between the parentheses, kept as written.
  std::string parameters;
  /// A struct's members, a list's "element", or a map's "key" and "value".
  std::vector<Field> fields;
  OtherKeys other_keys;

  [[nodiscard]] bool is_nested() const { return id == TypeId::Struct || id == TypeId::List || id == TypeId::Map; }
  [[nodiscard]] bool is_floating() const { return id == TypeId::Float || id == TypeId::Double; }
  bool operator==(const Type&) const;
};

struct Field {
  FieldId id = 0;
  std::string name;
  Type type;
  bool required = false;
  std::string doc;
  /// JSON text, in the specification's single-value form.
  std::optional<std::string> initial_default;
  std::optional<std::string> write_default;
  OtherKeys other_keys;

  bool operator==(const Field&) const = default;
};

struct Schema {
  int id = 0;
  std::vector<Field> fields;
  std::vector<FieldId> identifier_ids;
  OtherKeys other_keys;

  /// A top-level column by its exact name, or null.
  [[nodiscard]] const Field* find(std::string_view name) const;
  /// A top-level column as SQL finds it: by its exact name, else by a unique match that ignores case. Null if none.
  [[nodiscard]] const Field* find_ignoring_case(std::string_view name) const;
  /// A field at any depth, or null.
  [[nodiscard]] const Field* find(FieldId id) const;
  /// The fields from a top-level column down to `id`, or none.
  [[nodiscard]] std::vector<const Field*> path_to(FieldId id) const;
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] FieldId highest_field_id() const;

  bool operator==(const Schema&) const = default;
};

/// Spells a type for people, such as "long", "decimal(9, 2)", "list<string>" or "struct<a: int>".
std::string to_string(const Type& type);

/// A type as users write it: what to_string() gives, in any case, or a common SQL name such as bigint or varchar.
/// Nested fields get id 0. Throws Config with a suggestion.
Type parse_type(std::string_view text);

/// Parses a primitive type as metadata spells it. Returns nothing if it is unknown or a parameter is out of range.
std::optional<Type> parse_primitive_type(std::string_view text);

/// The lowest table format version that can hold the type.
int minimum_format_version(const Type& type);

/// The columns that a scan can add to a table's own: `_file`, `_pos`, `_row_id`, `_last_updated_sequence_number`.
const Field& metadata_column(FieldId id);

}  // namespace floeline::iceberg
