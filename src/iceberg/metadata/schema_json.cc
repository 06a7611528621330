#include "iceberg/metadata/schema_json.h"

#include <cmath>

#include "base/text.h"
#include "iceberg/metadata/json_object.h"
#include "iceberg/metadata/metadata_checks.h"
#include "iceberg/types/value_text.h"

namespace floeline::iceberg {
namespace {

Type read_type(Json json);

std::optional<std::string> read_default(JsonObject& object, const char* key) {
  const Json value = object.take(key);
  return value.is_null() ? std::nullopt : std::optional(dump_json(value));
}

Json::array_t required_fields(JsonObject& object) {
  if (!object.has("fields")) {
    throw object.wrong("fields", "an array");
  }
  return object.array("fields");
}

std::vector<Field> read_struct_fields(JsonObject& parent) {
  std::vector<Field> fields;
  for (Json& json : required_fields(parent)) {
    JsonObject object(std::move(json), "a schema's field");
    fields.push_back({.id = object.id("id"),
                      .name = object.text("name"),
                      .type = read_type(object.take("type")),
                      .required = object.boolean("required"),
                      .doc = object.text_or_empty("doc"),
                      .initial_default = read_default(object, "initial-default"),
                      .write_default = read_default(object, "write-default"),
                      .other_keys = {object.rest()}});
  }
  return fields;
}

// A list's element, or a map's key or value.
Field read_member(JsonObject& object, const std::string& name) {
  return {.id = object.id((name + "-id").c_str()),
          .name = name,
          .type = read_type(object.take(name.c_str())),
          .required = name == "key" || object.boolean((name + "-required").c_str())};
}

Error unknown_type(std::string_view name) {
  const bool has_bad_parameters = name.starts_with("decimal") || name.starts_with("fixed");
  return {has_bad_parameters ? ErrorKind::Corrupt : ErrorKind::Unsupported, "The type '{}' is not {}", printable(name),
          has_bad_parameters ? "legal" : "known"};
}

// The depth of JSON, and so of this recursion, is bounded when it is parsed.
Type read_type(Json json) {
  if (json.is_string()) {
    const auto& name = json.get_ref<const std::string&>();
    if (auto type = parse_primitive_type(name)) {
      return std::move(*type);
    }
    throw unknown_type(name);
  }
  JsonObject object(std::move(json), "a type");
  const std::string name = object.text("type");
  Type type;
  if (name == "struct") {
    type = {.id = TypeId::Struct, .fields = read_struct_fields(object)};
  } else if (name == "list") {
    type.id = TypeId::List;
    type.fields.push_back(read_member(object, "element"));
  } else if (name == "map") {
    type.id = TypeId::Map;
    type.fields.push_back(read_member(object, "key"));
    type.fields.push_back(read_member(object, "value"));
  } else {
    throw unknown_type(name);
  }
  type.other_keys = {object.rest()};
  return type;
}

Json::array_t transformed_fields(JsonObject& object) {
  Json::array_t fields = required_fields(object);
  if (fields.size() > kMaxTransformedFields) {
    throw object.wrong("fields", fmt::format("no more than {}", kMaxTransformedFields));
  }
  return fields;
}

// Reads the keys that partition and sort fields share. Call it last: it saves the unread keys as `other_keys`.
template <typename TransformedField>
void read_source(JsonObject& object, TransformedField& field) {
  const std::string transform = object.text("transform");
  const std::vector<FieldId> sources = object.ids("source-ids");
  field.source_id =
      sources.empty() ? object.id("source-id") : object.optional_id("source-id").value_or(sources.front());
  field.transform = sources.size() > 1 ? Transform{.kind = Transform::Kind::Unknown, .unknown_name = transform}
                                       : Transform::parse(transform);
  field.other_keys = {object.rest()};
  if (!sources.empty()) {
    Json kept = object_with(field.other_keys.json);
    kept["source-ids"] = sources;
    field.other_keys = {dump_json(kept)};
  }
}

template <typename TransformedField>
Json write_source(const TransformedField& field) {
  Json json = object_with(field.other_keys.json);
  if (!json.contains("source-ids") || json["source-ids"].size() == 1) {
    json["source-id"] = field.source_id;
  }
  json["transform"] = field.transform.to_string();
  return json;
}

bool read_choice(JsonObject& object, const char* key, std::string_view yes, std::string_view no) {
  const std::string text = to_lower(object.text(key));
  if (text != yes && text != no) {
    throw object.wrong(key, fmt::format("{} or {}", yes, no));
  }
  return text == yes;
}

Json write_type(const Type& type);

Json write_struct(const std::vector<Field>& fields, const OtherKeys& other_keys) {
  Json json = object_with(other_keys.json);
  json["type"] = "struct";
  Json& items = json["fields"] = Json::array();
  for (const Field& field : fields) {
    Json& item = items.emplace_back(object_with(field.other_keys.json));
    item["id"] = field.id;
    item["name"] = field.name;
    item["type"] = write_type(field.type);
    item["required"] = field.required;
    if (!field.doc.empty()) {
      item["doc"] = field.doc;
    }
    if (field.initial_default) {
      item["initial-default"] = parse_json(*field.initial_default);
    }
    if (field.write_default) {
      item["write-default"] = parse_json(*field.write_default);
    }
  }
  return json;
}

void write_member(Json& json, const std::string& name, const Field& field) {
  json[name] = write_type(field.type);
  json[name + "-id"] = field.id;
  if (name != "key") {
    json[name + "-required"] = field.required;
  }
}

Json write_type(const Type& type) {
  if (!type.is_nested()) {
    return to_string(type);
  }
  if (type.id == TypeId::Struct) {
    return write_struct(type.fields, type.other_keys);
  }
  Json json = object_with(type.other_keys.json);
  if (type.id == TypeId::List) {
    json["type"] = "list";
    write_member(json, "element", type.fields.at(0));
  } else {
    json["type"] = "map";
    write_member(json, "key", type.fields.at(0));
    write_member(json, "value", type.fields.at(1));
  }
  return json;
}

std::optional<Value> real_from_json(const Type& type, const Json& json) {
  if (json.is_number()) {
    const auto real = json.get<double>();
    if (type.id == TypeId::Double) {
      return real;
    }
    const auto narrowed = static_cast<float>(real);
    return std::isinf(narrowed) ? std::nullopt : std::optional<Value>(double{narrowed});
  }
  // JSON has no NaN or infinity, so Java writes them as strings.
  for (const auto& [name, real] : {std::pair{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}}) {
    if (json == name) {
      return double{real};
    }
  }
  return std::nullopt;
}

std::optional<Value> read_value(const Type& type, const Json& json) {
  switch (type.id) {
    case TypeId::Boolean:
      return json.is_boolean() ? std::optional<Value>(json.get<bool>()) : std::nullopt;
    case TypeId::Int:
      return integer_within(json, INT32_MIN, INT32_MAX);
    case TypeId::Long:
      return integer_within(json, INT64_MIN, INT64_MAX);
    case TypeId::Float:
    case TypeId::Double:
      return real_from_json(type, json);
    default:
      return json.is_string() ? value_from_text(type, json.get_ref<const std::string&>()) : std::nullopt;
  }
}

}  // namespace

Value value_from_json(const Type& type, const Json& json) {
  if (json.is_null()) {
    return {};
  }
  if (auto value = read_value(type, json)) {
    return std::move(*value);
  }
  throw Error(ErrorKind::Corrupt, "{} is not a value of type {}", printable(dump_json(json)),
              printable(to_string(type)));
}

Schema schema_from_json(Json json) {
  JsonObject object(std::move(json), "a schema");
  object.take("type");
  return {.id = object.optional_id("schema-id").value_or(0),
          .fields = read_struct_fields(object),
          .identifier_ids = object.ids("identifier-field-ids"),
          .other_keys = {object.rest()}};
}

PartitionSpec spec_from_json(Json json) {
  JsonObject object(std::move(json), "a partition spec");
  PartitionSpec spec{.id = object.id("spec-id")};
  for (Json& item : transformed_fields(object)) {
    JsonObject field(std::move(item), "a partition field");
    // Early v1 specs leave their fields' ids implicit.
    const auto implicit_id = static_cast<FieldId>(kFirstPartitionFieldId + spec.fields.size());
    spec.fields.push_back(
        {.field_id = field.optional_id("field-id").value_or(implicit_id), .name = field.text("name")});
    read_source(field, spec.fields.back());
  }
  spec.other_keys = {object.rest()};
  return spec;
}

SortOrder sort_order_from_json(Json json) {
  JsonObject object(std::move(json), "a sort order");
  SortOrder order{.id = object.id("order-id")};
  for (Json& item : transformed_fields(object)) {
    JsonObject field(std::move(item), "a sort field");
    order.fields.push_back({.descending = read_choice(field, "direction", "desc", "asc"),
                            .nulls_first = read_choice(field, "null-order", "nulls-first", "nulls-last")});
    read_source(field, order.fields.back());
  }
  order.other_keys = {object.rest()};
  return order;
}

Json json_of(const Schema& schema) {
  Json json = write_struct(schema.fields, schema.other_keys);
  json["schema-id"] = schema.id;
  if (!schema.identifier_ids.empty()) {
    json["identifier-field-ids"] = schema.identifier_ids;
  }
  return json;
}

Json json_of(const PartitionSpec& spec) {
  Json json = object_with(spec.other_keys.json);
  json["spec-id"] = spec.id;
  Json& items = json["fields"] = Json::array();
  for (const PartitionField& field : spec.fields) {
    Json& item = items.emplace_back(write_source(field));
    item["field-id"] = field.field_id;
    item["name"] = field.name;
  }
  return json;
}

Json json_of(const SortOrder& order) {
  Json json = object_with(order.other_keys.json);
  json["order-id"] = order.id;
  Json& items = json["fields"] = Json::array();
  for (const SortField& field : order.fields) {
    Json& item = items.emplace_back(write_source(field));
    item["direction"] = field.descending ? "desc" : "asc";
    item["null-order"] = field.nulls_first ? "nulls-first" : "nulls-last";
  }
  return json;
}

}  // namespace floeline::iceberg
