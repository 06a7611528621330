#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "iceberg/manifests/data_file.h"
#include "iceberg/planning/plan_json.h"
#include "iceberg/types/value_text.h"

namespace floeline::iceberg {
namespace {

// JSON holds neither arbitrary bytes nor every double, so both travel in hex.
std::string to_hex(std::string_view bytes) { return to_display({.id = TypeId::Binary}, std::string(bytes)); }

std::string from_hex(const Json& json) {
  const auto& hex = json.get_ref<const std::string&>();
  const std::optional<Value> bytes = value_from_text({.id = TypeId::Binary}, hex);
  if (!bytes) {
    throw Error(ErrorKind::Corrupt, "'{}' is not hexadecimal", printable(hex));
  }
  return std::get<std::string>(*bytes);
}

template <typename Number>
Number number_from_hex(const Json& json) {
  const std::string bytes = from_hex(json);
  if (bytes.size() != sizeof(Number)) {
    throw Error(ErrorKind::Corrupt, "A partition value has {} bytes instead of {}", bytes.size(), sizeof(Number));
  }
  return load<Number>(bytes.data());
}

template <typename T>
void put(Json& json, const char* key, const std::optional<T>& value) {
  if (value) {
    json[key] = *value;
  }
}

void put_bytes(Json& json, const char* key, const std::optional<std::string>& bytes) {
  if (bytes) {
    json[key] = to_hex(*bytes);
  }
}

template <typename T = std::int64_t>
std::optional<T> take(const Json& json, const char* key) {
  return json.contains(key) ? std::optional(json.at(key).get<T>()) : std::nullopt;
}

std::optional<std::string> take_bytes(const Json& json, const char* key) {
  return json.contains(key) ? std::optional(from_hex(json.at(key))) : std::nullopt;
}

template <typename Enum>
Enum take_enum(const Json& json, const char* key, Enum last) {
  const auto number = json.at(key).get<std::uint64_t>();
  if (number > std::to_underlying(last)) {
    throw Error(ErrorKind::Corrupt, "A file's description has the unknown {} {}", key, number);
  }
  return static_cast<Enum>(number);
}

Json stats_to_json(const ColumnStats& stats) {
  Json json;
  json["field_id"] = stats.field_id;
  put(json, "size_bytes", stats.size_bytes);
  put(json, "value_count", stats.value_count);
  put(json, "null_count", stats.null_count);
  put(json, "nan_count", stats.nan_count);
  put_bytes(json, "lower_bound", stats.lower_bound);
  put_bytes(json, "upper_bound", stats.upper_bound);
  return json;
}

ColumnStats stats_from_json(const Json& json) {
  return {.field_id = json.at("field_id").get<FieldId>(),
          .size_bytes = take(json, "size_bytes"),
          .value_count = take(json, "value_count"),
          .null_count = take(json, "null_count"),
          .nan_count = take(json, "nan_count"),
          .lower_bound = take_bytes(json, "lower_bound"),
          .upper_bound = take_bytes(json, "upper_bound")};
}

}  // namespace

Json untyped_json(const Value& value) {
  Json json;
  if (const auto* boolean = std::get_if<bool>(&value)) {
    json = *boolean;
  } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    json = *integer;
  } else if (const auto* number = std::get_if<double>(&value)) {
    json["double"] = to_hex(bytes_of(*number));
  } else if (const auto* decimal = std::get_if<Int128>(&value)) {
    json["decimal"] = to_hex(bytes_of(*decimal));
  } else if (const auto* bytes = std::get_if<std::string>(&value)) {
    json = to_hex(*bytes);
  }
  return json;
}

Value value_from_untyped_json(const Json& json) {
  if (json.is_null()) {
    return {};
  }
  if (json.is_boolean()) {
    return json.get<bool>();
  }
  if (json.is_number_integer()) {
    return json.get<std::int64_t>();
  }
  if (json.is_string()) {
    return from_hex(json);
  }
  if (json.contains("double")) {
    return number_from_hex<double>(json.at("double"));
  }
  return number_from_hex<Int128>(json.at("decimal"));
}

void to_json(Json& json, const DataFile& file) {
  json = Json::object();
  json["content"] = std::to_underlying(file.content);
  json["format"] = std::to_underlying(file.format);
  json["path"] = file.path;
  json["spec_id"] = file.spec_id;
  json["record_count"] = file.record_count;
  json["size_bytes"] = file.size_bytes;
  json["split_offsets"] = file.split_offsets;
  json["equality_ids"] = file.equality_ids;
  json["data_sequence_number"] = file.data_sequence_number;
  put(json, "sort_order_id", file.sort_order_id);
  put_bytes(json, "key_metadata", file.key_metadata);
  put(json, "referenced_data_file", file.referenced_data_file);
  put(json, "content_offset", file.content_offset);
  put(json, "content_size_bytes", file.content_size_bytes);
  put(json, "first_row_id", file.first_row_id);
  Json& partition = json["partition"] = Json::array();
  for (const Value& value : file.partition) {
    partition.push_back(untyped_json(value));
  }
  Json& stats = json["stats"] = Json::array();
  for (const ColumnStats& column : file.stats) {
    stats.push_back(stats_to_json(column));
  }
}

void from_json(const Json& json, DataFile& file) {
  try {
    file = {.content = take_enum(json, "content", FileContent::EqualityDeletes),
            .format = take_enum(json, "format", FileFormat::Puffin),
            .path = json.at("path").get<std::string>(),
            .spec_id = json.at("spec_id").get<int>(),
            .record_count = json.at("record_count").get<std::int64_t>(),
            .size_bytes = json.at("size_bytes").get<std::int64_t>(),
            .split_offsets = json.at("split_offsets").get<std::vector<std::int64_t>>(),
            .equality_ids = json.at("equality_ids").get<std::vector<FieldId>>(),
            .sort_order_id = take<int>(json, "sort_order_id"),
            .key_metadata = take_bytes(json, "key_metadata"),
            .referenced_data_file = take<std::string>(json, "referenced_data_file"),
            .content_offset = take(json, "content_offset"),
            .content_size_bytes = take(json, "content_size_bytes"),
            .first_row_id = take(json, "first_row_id"),
            .data_sequence_number = json.at("data_sequence_number").get<std::int64_t>()};
    for (const Json& value : json.at("partition")) {
      file.partition.push_back(value_from_untyped_json(value));
    }
    for (const Json& column : json.at("stats")) {
      file.stats.push_back(stats_from_json(column));
    }
  } catch (const Json::exception& error) {
    throw Error(ErrorKind::Corrupt, "A file's description is malformed: {}", printable(error.what(), 200));
  }
}

}  // namespace floeline::iceberg
