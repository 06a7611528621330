#pragma once

// Values that come with a schema, as plain JSON. What cannot be decoded is thrown as Corrupt.

#include "avro/schema.h"
#include "formats/json/json_parser.h"

namespace floeline::formats {

/// One value in Avro's binary encoding, which must take all the bytes.
std::string avro_to_json(const avro::Type& type, std::string_view bytes, std::int64_t max_json_bytes);

/// A schema of Kafka Connect's JSON converter, in Avro's terms. Null stands for a part that is passed on as it is.
avro::TypePtr parse_connect_schema(const JsonValue& schema);
std::string connect_to_json(const avro::Type& type, const JsonValue& payload);

/// Null unless `object` is an object with that key.
const JsonValue* find_member(const JsonValue* object, std::string_view key);
/// The member's text, or empty.
std::string_view member_text(const JsonValue* object, std::string_view key);

}  // namespace floeline::formats
