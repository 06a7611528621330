#pragma once

// SQL text cut at the places that matter for editing it.

#include <string_view>
#include <vector>

namespace floeline::sql {

bool is_name_character(char c);

/// The length of the comment, quoted text, name or single character that `text` starts with. A quote that is doubled
/// ends one token and starts another.
std::size_t token_length(std::string_view text);

/// They are views of `text`, and together make all of it.
std::vector<std::string_view> tokens_of(std::string_view text);

/// Whether the token is a space or a comment.
bool is_blank(std::string_view token);

}  // namespace floeline::sql
