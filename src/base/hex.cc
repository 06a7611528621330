#include "base/hex.h"

#include <charconv>

namespace floeline {
namespace {

bool decode_hex(std::string_view hex, char* out) {
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    unsigned char byte = 0;
    if (std::from_chars(hex.data(), hex.data() + 2, byte, 16).ptr != hex.data() + 2) {
      return false;
    }
    *out++ = static_cast<char>(byte);
  }
  return hex.empty();
}

}  // namespace

bool append_from_hex(std::string_view hex, std::string& out) {
  const std::size_t start = out.size();
  out.resize(start + (hex.size() / 2));
  return decode_hex(hex, out.data() + start);
}

std::optional<std::array<char, 16>> parse_uuid(std::string_view text) {
  if (text.size() != 36) {
    return std::nullopt;
  }
  std::array<char, 16> uuid{};
  char* next = uuid.data();
  for (const std::size_t digits : {8, 4, 4, 4}) {
    if (text[digits] != '-' || !decode_hex(text.substr(0, digits), next)) {
      return std::nullopt;
    }
    text.remove_prefix(digits + 1);
    next += digits / 2;
  }
  return decode_hex(text, next) ? std::optional(uuid) : std::nullopt;
}

}  // namespace floeline
