#pragma once

#include "formats/json/json_parser.h"

namespace floeline::formats {

/// How many bytes past its text parse_flat_object() may read. They must be spaces.
constexpr std::size_t kFlatObjectPadding = 16;

/// A fast path for the usual record: an object that holds no other object, no array and no escape. It is read in one
/// step, where simdjson makes an index and then walks it. False for any other text, valid or not, leaving `values` in
/// any state. It checks neither UTF-8 nor that the keys differ.
bool parse_flat_object(std::string_view text, std::vector<JsonValue>& values);

}  // namespace floeline::formats
