#include "base/json/json_number.h"

namespace floeline {

bool is_json_number(std::string_view text) {
  std::size_t at = 0;
  const auto skip = [&](char c) {
    const bool found = at < text.size() && text[at] == c;
    at += found ? 1 : 0;
    return found;
  };
  const auto skip_digits = [&] {
    const std::size_t start = at;
    while (at < text.size() && text[at] >= '0' && text[at] <= '9') {
      ++at;
    }
    return at > start;
  };
  skip('-');
  if ((!skip('0') && !skip_digits()) || (skip('.') && !skip_digits())) {
    return false;
  }
  if (!skip('e') && !skip('E')) {
    return at == text.size();
  }
  if (!skip('+')) {
    skip('-');
  }
  return skip_digits() && at == text.size();
}

}  // namespace floeline
