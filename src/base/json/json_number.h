#pragma once

#include <string_view>

namespace floeline {

/// Whether the text is a JSON number: it has no leading zero, plus sign or bare decimal point.
bool is_json_number(std::string_view text);

}  // namespace floeline
