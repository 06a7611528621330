#include "formats/avro/typed_json.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <arrow/result.h>
#include <arrow/util/base64.h>

#include "base/error.h"
#include "base/text.h"
#include "formats/avro/logical_types.h"
#include "formats/text/text_values.h"

namespace floeline::formats {
namespace {

using JsonKind = JsonValue::Kind;

std::string from_base64(std::string_view text) {
  arrow::Result<std::string> bytes = arrow::util::base64_decode(text);
  if (!bytes.ok()) {
    throw Error(ErrorKind::Corrupt, "'{}' is not base64, as its schema says", printable(text));
  }
  return *std::move(bytes);
}

std::int64_t integer_in(std::string_view text) {
  if (const auto value = parse_integer(text)) {
    return *value;
  }
  throw Error(ErrorKind::Corrupt, "'{}' is not an integer, as its schema says", printable(text));
}

/// `place` is the child's position in its container, which is usually its field's too.
const avro::Type& type_of_child(const avro::Type& type, std::string_view key, std::size_t place) {
  static const avro::Type untyped;
  const auto field = place < type.fields.size() && type.fields[place].name == key
                         ? type.fields.begin() + static_cast<std::ptrdiff_t>(place)
                         : std::ranges::find(type.fields, key, &avro::Field::name);
  return type.items ? *type.items : field != type.fields.end() ? *field->type : untyped;
}

}  // namespace

void TypedDecoder::clear() {
  values_.clear();
  texts_.clear();
  json_bytes_ = 0;
  problem_.clear();
}

void TypedDecoder::add(JsonKind kind, std::string_view key, std::string_view text) {
  values_.push_back({.kind = kind, .key = key, .text = text});
  // With a comma, and a key's quotes and colon.
  json_bytes_ += std::ssize(text) + 1 + (key.empty() ? 0 : std::ssize(key) + 3);
}

void TypedDecoder::add_integer(std::string_view key, const avro::Type& type, std::int64_t value) {
  std::optional<std::string> time = temporal_text(type, value);
  add(time ? JsonKind::String : JsonKind::Number, key, keep(time ? std::move(*time) : fmt::to_string(value)));
}

void TypedDecoder::add_floating(std::string_view key, std::floating_point auto value) {
  add(std::isfinite(value) ? JsonKind::Number : JsonKind::String, key, keep(fmt::to_string(value)));
}

const JsonValue& TypedDecoder::add_container(JsonKind kind, std::string_view key, const auto& add_children) {
  const std::size_t index = values_.size();
  add(kind, key, "");
  add_children();
  values_[index].extent = values_.size() - index;
  values_[index].json_store = &texts_;
  return values_[index];
}

const JsonValue* TypedDecoder::decode_avro(const avro::Type& type, std::string_view bytes,
                                           std::int64_t max_json_bytes) {
  clear();
  avro_ = avro::Decoder(bytes);
  max_json_bytes_ = max_json_bytes;
  add_avro("", type, 1);
  if (avro_.remaining_bytes() > 0) {
    throw Error(ErrorKind::Corrupt, "{} follow the Avro value", format_count(avro_.remaining_bytes(), "byte"));
  }
  if (!problem_.empty()) {
    throw Error(ErrorKind::Corrupt, "{}", problem_);
  }
  return values_.data();
}

std::string_view TypedDecoder::read_string() {
  const std::string_view text = avro_.read_bytes();
  if (!is_utf8(text)) {
    problem_ = "not valid UTF-8";
  }
  return text;
}

void TypedDecoder::add_avro(std::string_view key, const avro::Type& given, int depth) {
  using enum avro::Kind;
  if (json_bytes_ > max_json_bytes_) {
    throw Error(ErrorKind::Corrupt, "the Avro value unfolds to more than {}", format_bytes(max_json_bytes_));
  }
  switch (const avro::Type& type = avro_.read_branch(given); type.kind) {
    case Null:
      return add(JsonKind::Null, key, "null");
    case Boolean:
      return add(JsonKind::Boolean, key, avro_.read_boolean() ? "true" : "false");
    case Int:
    case Long:
      return add_integer(key, type, avro_.read_long());
    case Float:
      return add_floating(key, avro_.read_float());
    case Double:
      return add_floating(key, avro_.read_double());
    case Bytes:
      return add(JsonKind::String, key, keep(bytes_text(type, avro_.read_bytes())));
    case Fixed:
      return add(JsonKind::String, key, keep(bytes_text(type, avro_.read_fixed(type.size_bytes))));
    case String:
      return add(JsonKind::String, key, finite_text(type, read_string()));
    case Enum:
      return add(JsonKind::String, key, finite_text(type, avro_.read_symbol(type)));
    case Union:
      return add_avro(key, type, depth);
    case Record:
    case Array:
    case Map:
      return add_avro_container(key, type, depth);
  }
}

void TypedDecoder::add_avro_container(std::string_view key, const avro::Type& type, int depth) {
  using enum avro::Kind;
  if (type.kind == Record && type.logical_type == kVariableScaleDecimal) {
    const std::int32_t scale = avro_.read_int();
    return add(JsonKind::String, key, keep(decimal_text(avro_.read_bytes(), scale)));
  }
  if (depth > JsonParser::kMaxDepth && problem_.empty()) {
    problem_ = fmt::format("values are nested more than {} deep", JsonParser::kMaxDepth);
  }
  const JsonValue& container = add_container(type.kind == Array ? JsonKind::Array : JsonKind::Object, key, [&] {
    if (type.kind == Record) {
      std::ranges::for_each(type.fields,
                            [&](const avro::Field& field) { add_avro(field.name, *field.type, depth + 1); });
    } else {
      avro_.for_each_item(type, [&] { add_avro(type.kind == Map ? read_string() : "", *type.items, depth + 1); });
    }
  });
  if (const auto repeated = type.kind != Array && problem_.empty() ? container.repeated_key(keys_) : std::nullopt) {
    problem_ = fmt::format("the key '{}' appears twice", printable(*repeated));
  }
}

const JsonValue* TypedDecoder::decode_connect(const avro::Type& type, const JsonValue& payload) {
  clear();
  add_connect(type, payload);
  return values_.data();
}

void TypedDecoder::add_connect(const avro::Type& type, const JsonValue& value) {
  using enum JsonValue::Kind;
  if (value.kind == Object && type.logical_type == kVariableScaleDecimal) {
    // With decimal.format=NUMERIC too, its bytes are base64.
    const std::int64_t scale = integer_in(member_text(&value, "scale"));
    add(String, value.key, keep(decimal_text(from_base64(member_text(&value, "value")), scale)));
  } else if (value.kind == Object || value.kind == Array) {
    add_container(value.kind, value.key, [&] {
      std::size_t place = 0;
      for (const JsonValue* child = value.first(); child != value.after(); child = child->after()) {
        add_connect(type_of_child(type, child->key, place++), *child);
      }
    });
  } else if (value.kind == String) {
    add(String, value.key,
        type.kind == avro::Kind::Bytes ? keep(bytes_text(type, from_base64(value.text)))
                                       : finite_text(type, value.text));
  } else if (value.kind == Number && (type.kind == avro::Kind::Int || type.kind == avro::Kind::Long)) {
    add_integer(value.key, type, integer_in(value.text));
  } else {
    values_.push_back(value);
  }
}

avro::TypePtr parse_connect_schema(const JsonValue& schema) {
  using enum avro::Kind;
  static const std::map<std::string_view, avro::Kind> kinds = {
      {"boolean", Boolean}, {"int8", Int},      {"int16", Int},     {"int32", Int},
      {"int64", Long},      {"float", Float},   {"double", Double}, {"string", String},
      {"bytes", Bytes},     {"struct", Record}, {"array", Array},   {"map", Map}};
  const auto kind = kinds.find(member_text(&schema, "type"));
  const JsonValue* parameters = find_member(&schema, "parameters");
  const auto parameter = [&](std::string_view name) {
    const std::int64_t value = parse_integer(member_text(parameters, name)).value_or(0);
    return static_cast<int>(std::clamp<std::int64_t>(value, INT32_MIN, INT32_MAX));
  };
  auto type = std::make_shared<avro::Type>(avro::Type{.kind = kind == kinds.end() ? Null : kind->second,
                                                      .logical_type = std::string(member_text(&schema, "name")),
                                                      .precision = parameter("connect.decimal.precision"),
                                                      .scale = parameter("scale")});
  if (type->logical_type.empty() && member_text(&schema, "type") == kConnectInt16) {
    type->logical_type = kConnectInt16;
  }
  if (const JsonValue* fields = find_member(&schema, "fields")) {
    for (const JsonValue* field = fields->first(); field != fields->after(); field = field->after()) {
      type->fields.push_back({.name = std::string(member_text(field, "field")), .type = parse_connect_schema(*field)});
    }
  }
  if (type->kind == Array || type->kind == Map) {
    const JsonValue* items = find_member(&schema, type->kind == Array ? "items" : "values");
    // A map whose keys are not text is written as a list of pairs.
    if (items == nullptr || (type->kind == Map && member_text(find_member(&schema, "keys"), "type") != "string")) {
      return std::make_shared<avro::Type>();
    }
    type->items = parse_connect_schema(*items);
  }
  return type;
}

const JsonValue* find_member(const JsonValue* object, std::string_view key) {
  if (object != nullptr && object->kind == JsonValue::Kind::Object) {
    for (const JsonValue* member = object->first(); member != object->after(); member = member->after()) {
      if (member->key == key) {
        return member;
      }
    }
  }
  return nullptr;
}

std::string_view member_text(const JsonValue* object, std::string_view key) {
  const JsonValue* member = find_member(object, key);
  return member == nullptr || member->kind == JsonValue::Kind::Null ? "" : member->full_text();
}

}  // namespace floeline::formats
