#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace floeline {

/// Appends the bytes that pairs of hexadecimal digits stand for. False if the text is anything else, and `out` then
/// ends in arbitrary bytes.
bool append_from_hex(std::string_view hex, std::string& out);

/// The bytes of a UUID that is written as 8-4-4-4-12 hexadecimal digits.
std::optional<std::array<char, 16>> parse_uuid(std::string_view text);

}  // namespace floeline
