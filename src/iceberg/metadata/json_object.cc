#include "iceberg/metadata/json_object.h"

namespace floeline::iceberg {

std::optional<std::int64_t> integer_within(const Json& json, std::int64_t least, std::int64_t greatest) {
  if (!json.is_number_integer() || (json.is_number_unsigned() && json.get<std::uint64_t>() > INT64_MAX)) {
    return std::nullopt;
  }
  const auto number = json.get<std::int64_t>();
  return number >= least && number <= greatest ? std::optional(number) : std::nullopt;
}

JsonObject::JsonObject(Json json, const char* what) : json_(std::move(json)), what_(what) {
  if (!json_.is_object()) {
    throw Error(ErrorKind::Corrupt, "Expected a JSON object for {}, but found {}", what, json_.type_name());
  }
}

Error JsonObject::wrong(const char* key, std::string_view expected) const {
  return {ErrorKind::Corrupt, "In {}, \"{}\" must be {}", what_, key, expected};
}

bool JsonObject::has(const char* key) const {
  const auto found = json_.find(std::string_view(key));
  return found != json_.end() && !found->is_null();
}

Json JsonObject::take(const char* key) {
  auto& members = json_.get_ref<Json::object_t&>();
  const auto found = members.find(std::string_view(key));
  return found == members.end() ? Json() : std::move(members.extract(found).mapped());
}

std::string JsonObject::text(const char* key) {
  Json value = take(key);
  if (!value.is_string()) {
    throw wrong(key, "a string");
  }
  return std::move(value.get_ref<std::string&>());
}

std::string JsonObject::text_or_empty(const char* key) {
  if (has(key)) {
    return text(key);
  }
  take(key);
  return "";
}

bool JsonObject::boolean(const char* key) {
  const Json value = take(key);
  if (!value.is_boolean()) {
    throw wrong(key, "true or false");
  }
  return value.get<bool>();
}

std::int64_t JsonObject::integer(const char* key, std::int64_t least, std::int64_t greatest) {
  if (const auto number = integer_within(take(key), least, greatest)) {
    return *number;
  }
  throw wrong(key, fmt::format("a whole number from {} to {}", least, greatest));
}

std::optional<std::int64_t> JsonObject::optional_integer(const char* key, std::int64_t least, std::int64_t greatest) {
  if (has(key)) {
    return integer(key, least, greatest);
  }
  take(key);
  return std::nullopt;
}

SnapshotId JsonObject::snapshot_id(const char* key) {
  const Json value = take(key);
  if (!value.is_number_integer()) {
    throw wrong(key, "a whole number of 64 bits");
  }
  return value.get<SnapshotId>();
}

Json::array_t JsonObject::array(const char* key) {
  Json value = take(key);
  if (!value.is_array() && !value.is_null()) {
    throw wrong(key, "an array");
  }
  return value.is_null() ? Json::array_t() : std::move(value.get_ref<Json::array_t&>());
}

Json::object_t JsonObject::object(const char* key) {
  Json value = take(key);
  if (!value.is_object() && !value.is_null()) {
    throw wrong(key, "an object");
  }
  return value.is_null() ? Json::object_t() : std::move(value.get_ref<Json::object_t&>());
}

std::vector<std::string> JsonObject::texts(const char* key) {
  std::vector<std::string> texts;
  for (Json& item : array(key)) {
    if (!item.is_string()) {
      throw wrong(key, "an array of strings");
    }
    texts.push_back(std::move(item.get_ref<std::string&>()));
  }
  return texts;
}

std::vector<FieldId> JsonObject::ids(const char* key) {
  std::vector<FieldId> ids;
  for (const Json& item : array(key)) {
    const auto id = integer_within(item, 0, kMaxFieldId);
    if (!id) {
      throw wrong(key, "an array of field ids");
    }
    ids.push_back(static_cast<FieldId>(*id));
  }
  return ids;
}

Properties JsonObject::properties(const char* key) {
  Properties properties;
  for (auto& [name, value] : object(key)) {
    if (value.is_structured()) {
      throw wrong(key, "an object of strings");
    }
    if (!value.is_null()) {
      properties.emplace_hint(properties.end(), name,
                              value.is_string() ? std::move(value.get_ref<std::string&>()) : dump_json(value));
    }
  }
  return properties;
}

}  // namespace floeline::iceberg
