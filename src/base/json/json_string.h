#pragma once

#include <algorithm>
#include <string_view>

#include <fmt/format.h>

namespace floeline {

/// Appends the text between quotes, escaped as JSON requires. `Output` is std::string, or a buffer with the same
/// append() and push_back().
template <typename Output>
void append_json_string(Output& out, std::string_view text) {
  const auto needs_escape = [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; };
  out.push_back('"');
  while (true) {
    const auto* const special = std::ranges::find_if(text, needs_escape);
    out.append(std::string_view(text.begin(), special));
    if (special == text.end()) {
      break;
    }
    if (*special == '"' || *special == '\\' || *special == '\n') {
      out.push_back('\\');
      out.push_back(*special == '\n' ? 'n' : *special);
    } else {
      out.append(fmt::format("\\u{:04x}", static_cast<int>(*special)));
    }
    text = {special + 1, text.end()};
  }
  out.push_back('"');
}

}  // namespace floeline
