#include "formats/avro/typed_json.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <arrow/result.h>
#include <arrow/util/base64.h>

#include "avro/decoder.h"
#include "base/error.h"
#include "base/text.h"
#include "data/columns/row_text.h"
#include "formats/avro/logical_types.h"

namespace floeline::formats {
namespace {

void start_member(std::string& out, std::string_view key) {
  out += out.back() == '{' ? "" : ",";
  data::append_json_string(out, key);
  out += ':';
}

void start_element(std::string& out) { out += out.back() == '[' ? "" : ","; }

class AvroSpeller {
 public:
  AvroSpeller(std::string_view bytes, std::int64_t max_bytes) : decoder_(bytes), max_bytes_(max_bytes) {}

  std::string whole(const avro::Type& type) {
    spell(type);
    if (decoder_.remaining_bytes() > 0) {
      throw Error(ErrorKind::Corrupt, "{} follow the Avro value", format_count(decoder_.remaining_bytes(), "byte"));
    }
    return std::move(out_);
  }

 private:
  void spell(const avro::Type& given) {
    using enum avro::Kind;
    if (std::ssize(out_) > max_bytes_) {
      throw Error(ErrorKind::Corrupt, "the Avro value unfolds to more than {}", format_bytes(max_bytes_));
    }
    switch (const avro::Type& type = decoder_.read_branch(given); type.kind) {
      case Null:
        out_ += "null";
        break;
      case Boolean:
        out_ += decoder_.read_boolean() ? "true" : "false";
        break;
      case Int:
      case Long:
        append_integer_json(out_, type, decoder_.read_long());
        break;
      case Float:
        spell_floating(decoder_.read_float());
        break;
      case Double:
        spell_floating(decoder_.read_double());
        break;
      case Bytes:
      case Fixed:
        append_bytes_json(out_, type,
                          type.kind == Bytes ? decoder_.read_bytes() : decoder_.read_fixed(type.size_bytes));
        break;
      case String:
      case Enum:
        append_text_json(out_, type, type.kind == String ? decoder_.read_bytes() : decoder_.read_symbol(type));
        break;
      case Record:
        spell_record(type);
        break;
      case Array:
      case Map:
        out_ += type.kind == Array ? '[' : '{';
        decoder_.for_each_item(type, [&] {
          type.kind == Array ? start_element(out_) : start_member(out_, decoder_.read_bytes());
          spell(*type.items);
        });
        out_ += type.kind == Array ? ']' : '}';
        break;
      case Union:
        spell(type);
    }
  }

  void spell_floating(std::floating_point auto value) {
    out_ += std::isfinite(value) ? fmt::to_string(value) : fmt::format("\"{}\"", value);
  }

  void spell_record(const avro::Type& type) {
    if (type.logical_type == kVariableScaleDecimal) {
      const std::int32_t scale = decoder_.read_int();
      append_decimal_json(out_, decoder_.read_bytes(), scale);
      return;
    }
    out_ += '{';
    for (const avro::Field& field : type.fields) {
      start_member(out_, field.name);
      spell(*field.type);
    }
    out_ += '}';
  }

  avro::Decoder decoder_;
  std::int64_t max_bytes_;
  std::string out_;
};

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

void spell_connect(std::string& out, const avro::Type& type, const JsonValue& value);

void spell_connect_items(std::string& out, const avro::Type& type, const JsonValue& container) {
  static const avro::Type untyped;
  const bool is_array = container.kind == JsonValue::Kind::Array;
  out += is_array ? '[' : '{';
  std::size_t place = 0;
  for (const JsonValue* item = container.first(); item != container.after(); item = item->after(), ++place) {
    is_array ? start_element(out) : start_member(out, item->key);
    const auto field = place < type.fields.size() && type.fields[place].name == item->key
                           ? type.fields.begin() + static_cast<std::ptrdiff_t>(place)
                           : std::ranges::find(type.fields, item->key, &avro::Field::name);
    spell_connect(out, type.items ? *type.items : field != type.fields.end() ? *field->type : untyped, *item);
  }
  out += is_array ? ']' : '}';
}

void spell_connect(std::string& out, const avro::Type& type, const JsonValue& value) {
  using enum JsonValue::Kind;
  if (value.kind == Object && type.logical_type == kVariableScaleDecimal) {
    // With decimal.format=NUMERIC too, its bytes are base64.
    append_decimal_json(out, from_base64(member_text(&value, "value")), integer_in(member_text(&value, "scale")));
  } else if (value.kind == Object || value.kind == Array) {
    spell_connect_items(out, type, value);
  } else if (value.kind == String) {
    type.kind == avro::Kind::Bytes ? append_bytes_json(out, type, from_base64(value.text))
                                   : append_text_json(out, type, value.text);
  } else if (value.kind == Number && (type.kind == avro::Kind::Int || type.kind == avro::Kind::Long)) {
    append_integer_json(out, type, integer_in(value.text));
  } else {
    out += value.text;
  }
}

}  // namespace

std::string avro_to_json(const avro::Type& type, std::string_view bytes, std::int64_t max_json_bytes) {
  return AvroSpeller(bytes, max_json_bytes).whole(type);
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

std::string connect_to_json(const avro::Type& type, const JsonValue& payload) {
  std::string out;
  spell_connect(out, type, payload);
  return out;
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
  return member == nullptr || member->kind == JsonValue::Kind::Null ? "" : member->text;
}

}  // namespace floeline::formats
