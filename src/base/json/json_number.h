#pragma once

#include <string_view>

namespace floeline {

/// Whether JSON spells a number so, which is also how numbers print: with no leading zero, plus sign or bare point.
bool is_json_number(std::string_view text);

}  // namespace floeline
