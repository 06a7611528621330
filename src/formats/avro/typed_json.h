#pragma once

// Values that come with a schema, decoded into the array that the JSON parser fills. Every format then has the same
// rules for types and bad rows. What cannot be decoded is thrown as Corrupt.

#include <vector>

#include "avro/decoder.h"
#include "formats/json/json_parser.h"

namespace floeline::formats {

/// Each result points into the arguments, and is valid until the next call.
class TypedDecoder {
 public:
  /// One value in Avro's binary encoding, which must take all the bytes. A few bytes can stand for any number of nulls
  /// and field names, so `max_json_bytes` limits the size that the value would have as JSON.
  const JsonValue* decode_avro(const avro::Type& type, std::string_view bytes, std::int64_t max_json_bytes);
  /// A payload of Kafka Connect's JSON converter, with its dates, times, decimals and bytes decoded.
  const JsonValue* decode_connect(const avro::Type& type, const JsonValue& payload);

 private:
  void clear();
  void add(JsonValue::Kind kind, std::string_view key, std::string_view text);
  void add_integer(std::string_view key, const avro::Type& type, std::int64_t value);
  void add_floating(std::string_view key, std::floating_point auto value);
  const JsonValue& add_container(JsonValue::Kind kind, std::string_view key, const auto& add_children);
  std::string_view read_string();
  void add_avro(std::string_view key, const avro::Type& given, int depth);
  void add_avro_container(std::string_view key, const avro::Type& type, int depth);
  void add_connect(const avro::Type& type, const JsonValue& value);
  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }

  avro::Decoder avro_;
  std::vector<JsonValue> values_;
  /// The texts that are not in the input. A deque never moves them.
  std::deque<std::string> texts_;
  std::vector<std::string_view> keys_;
  /// Why JSON could not hold the value. It is thrown last, since damaged Avro is the likelier cause and says more.
  std::string problem_;
  std::int64_t json_bytes_ = 0;
  std::int64_t max_json_bytes_ = 0;
};

/// A schema of Kafka Connect's JSON converter, in Avro's terms. Null stands for a part that is passed on as it is.
avro::TypePtr parse_connect_schema(const JsonValue& schema);

/// Null unless `object` is an object with that key.
const JsonValue* find_member(const JsonValue* object, std::string_view key);
/// The member's text. Empty if it is missing or null.
std::string_view member_text(const JsonValue* object, std::string_view key);

}  // namespace floeline::formats
