#pragma once

// Include <nlohmann/json.hpp> only in source files: it is slow to compile.

#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace floeline {

using Json = nlohmann::json;

/// Deeper documents are refused, since reading them recurses.
constexpr int kMaxJsonDepth = 512;

/// Throws Corrupt on bad syntax or deep nesting. The caller adds which file it was.
Json parse_json(std::string_view text);

/// One line. Invalid UTF-8 in strings is replaced rather than thrown on.
std::string dump_json(const Json& json);

}  // namespace floeline
