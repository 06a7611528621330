// Types as text: the spelling in metadata and messages, and the looser one that users write.

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/types/schema.h"

namespace floeline::iceberg {
namespace {

struct TypeName {
  std::string_view name;
  TypeId id;
};

constexpr auto kTypeNames = std::to_array<TypeName>({
    {"boolean", TypeId::Boolean},
    {"int", TypeId::Int},
    {"long", TypeId::Long},
    {"float", TypeId::Float},
    {"double", TypeId::Double},
    {"date", TypeId::Date},
    {"time", TypeId::Time},
    {"timestamp", TypeId::Timestamp},
    {"timestamptz", TypeId::TimestampTz},
    {"timestamp_ns", TypeId::TimestampNs},
    {"timestamptz_ns", TypeId::TimestampTzNs},
    {"string", TypeId::String},
    {"uuid", TypeId::Uuid},
    {"binary", TypeId::Binary},
    {"unknown", TypeId::Unknown},
    {"variant", TypeId::Variant},
    {"geometry", TypeId::Geometry},
    {"geography", TypeId::Geography},
});

constexpr auto kSqlNames = std::to_array<TypeName>({
    {"bool", TypeId::Boolean},
    {"tinyint", TypeId::Int},
    {"smallint", TypeId::Int},
    {"integer", TypeId::Int},
    {"int32", TypeId::Int},
    {"bigint", TypeId::Long},
    {"int64", TypeId::Long},
    {"real", TypeId::Float},
    {"float32", TypeId::Float},
    {"float64", TypeId::Double},
    {"double precision", TypeId::Double},
    {"datetime", TypeId::Timestamp},
    {"timestamp_ntz", TypeId::Timestamp},
    {"timestamp without time zone", TypeId::Timestamp},
    {"timestamp with time zone", TypeId::TimestampTz},
    {"varchar", TypeId::String},
    {"text", TypeId::String},
    {"blob", TypeId::Binary},
    {"bytes", TypeId::Binary},
    {"varbinary", TypeId::Binary},
});

std::optional<Type> named(std::span<const TypeName> names, std::string_view name) {
  const auto found = std::ranges::find(names, name, &TypeName::name);
  return found == names.end() ? std::nullopt : std::optional(Type{.id = found->id});
}

// The text between the brackets of "name(…)". `brackets` is the opening and the closing character.
std::optional<std::string_view> arguments(std::string_view text, std::string_view name, std::string_view brackets) {
  if (!equals_ignoring_case(text.substr(0, name.size()), name)) {
    return std::nullopt;
  }
  text = trim(text.substr(name.size()));
  if (!text.starts_with(brackets[0]) || !text.ends_with(brackets[1])) {
    return std::nullopt;
  }
  return text.substr(1, text.size() - 2);
}

std::optional<int> integer_within(std::string_view text, int least, int greatest) {
  const auto number = parse_integer(trim(text));
  return number && *number >= least && *number <= greatest ? std::optional<int>(*number) : std::nullopt;
}

std::optional<Type> parse_decimal(std::string_view inside) {
  const std::size_t comma = inside.find(',');
  const auto precision = integer_within(inside.substr(0, comma), 1, kMaxDecimalPrecision);
  const auto scale =
      comma == std::string_view::npos ? 0 : integer_within(inside.substr(comma + 1), 0, precision.value_or(0));
  if (!precision || !scale) {
    return std::nullopt;
  }
  return Type{.id = TypeId::Decimal, .precision = *precision, .scale = *scale};
}

// Splits at the commas that are outside all brackets.
std::vector<std::string_view> split_members(std::string_view text) {
  std::vector<std::string_view> members;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || (text[i] == ',' && depth == 0)) {
      members.push_back(trim(text.substr(start, i - start)));
      start = i + 1;
    } else if (text[i] == '<' || text[i] == '(') {
      ++depth;
    } else if (text[i] == '>' || text[i] == ')') {
      --depth;
    }
  }
  return members;
}

Error not_a_type(std::string_view text) {
  const Error error(ErrorKind::Config, "'{}' is not a type", printable(text));
  if (const std::string lower = to_lower(text); lower.starts_with("decimal") || lower.starts_with("numeric")) {
    return error.with_hint("Write decimal(P, S), with P from 1 to {} and S from 0 to P.", kMaxDecimalPrecision);
  }
  std::vector<std::string> known;
  for (const TypeName& entry : kTypeNames) {
    if (entry.id < TypeId::Unknown) {
      known.emplace_back(entry.name);
    }
  }
  known.insert(known.end(), {"decimal(P, S)", "fixed[L]", "list<T>", "map<K, V>", "struct<name: T>"});
  return error.with_hint("{}", suggest(text, known));
}

Type parse_at_depth(std::string_view text, int depth);

Type parse_struct(std::string_view inside, int depth) {
  Type type{.id = TypeId::Struct};
  std::set<std::string_view> names;
  for (const std::string_view member : split_members(inside)) {
    const std::size_t colon = member.find(':');
    const std::string_view name = trim(member.substr(0, colon));
    if (colon == std::string_view::npos || name.empty() || !names.insert(name).second) {
      throw Error(ErrorKind::Config, "'{}' is not a struct member with a name of its own", printable(member))
          .with_hint("Write struct<a: int, b: string>.");
    }
    type.fields.push_back({.name = std::string(name), .type = parse_at_depth(member.substr(colon + 1), depth + 1)});
  }
  return type;
}

Type parse_at_depth(std::string_view text, int depth) {
  if (depth > kMaxTypeDepth) {
    throw Error(ErrorKind::Config, "The type is nested more than {} levels deep", kMaxTypeDepth);
  }
  text = trim(text);
  for (const auto& element : {arguments(text, "list", "<>"), arguments(text, "array", "<>")}) {
    if (element) {
      Type list{.id = TypeId::List};
      list.fields.push_back({.name = "element", .type = parse_at_depth(*element, depth + 1)});
      return list;
    }
  }
  if (const auto members = split_members(arguments(text, "map", "<>").value_or("")); members.size() == 2) {
    Type map{.id = TypeId::Map};
    map.fields.push_back({.name = "key", .type = parse_at_depth(members[0], depth + 1), .required = true});
    map.fields.push_back({.name = "value", .type = parse_at_depth(members[1], depth + 1)});
    return map;
  }
  if (const auto inside = arguments(text, "struct", "<>")) {
    return parse_struct(*inside, depth);
  }
  if (integer_within(arguments(text, "varchar", "()").value_or(""), 1, INT32_MAX)) {
    return {.id = TypeId::String};
  }
  for (const auto& type : {parse_primitive_type(text), named(kSqlNames, to_lower(text)),
                           parse_decimal(arguments(text, "numeric", "()").value_or(""))}) {
    if (type) {
      return *type;
    }
  }
  throw not_a_type(text);
}

}  // namespace

std::string to_string(const Type& type) {
  if (type.id == TypeId::Decimal) {
    return fmt::format("decimal({}, {})", type.precision, type.scale);
  }
  if (type.id == TypeId::Fixed) {
    return fmt::format("fixed[{}]", type.length);
  }
  if (!type.is_nested()) {
    const std::string name(std::ranges::find(kTypeNames, type.id, &TypeName::id)->name);
    return type.parameters.empty() ? name : fmt::format("{}({})", name, type.parameters);
  }
  std::vector<std::string> members;
  for (const Field& field : type.fields) {
    members.push_back((type.id == TypeId::Struct ? field.name + ": " : "") + to_string(field.type));
  }
  const char* collection = type.id == TypeId::List ? "list" : "map";
  return fmt::format("{}<{}>", type.id == TypeId::Struct ? "struct" : collection, join(members));
}

std::optional<Type> parse_primitive_type(std::string_view text) {
  if (const auto inside = arguments(text, "decimal", "()")) {
    return parse_decimal(*inside);
  }
  if (const auto length = integer_within(arguments(text, "fixed", "[]").value_or(""), 1, INT32_MAX)) {
    return Type{.id = TypeId::Fixed, .length = *length};
  }
  for (const TypeId id : {TypeId::Geometry, TypeId::Geography}) {
    if (const auto inside = arguments(text, id == TypeId::Geometry ? "geometry" : "geography", "()")) {
      return Type{.id = id, .parameters = std::string(*inside)};
    }
  }
  return named(kTypeNames, to_lower(text));
}

Type parse_type(std::string_view text) { return parse_at_depth(text, 1); }

}  // namespace floeline::iceberg
