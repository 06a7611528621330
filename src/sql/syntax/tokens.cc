#include "sql/syntax/tokens.h"

#include <algorithm>
#include <cctype>

namespace floeline::sql {
namespace {

std::size_t past(std::string_view text, std::string_view end, std::size_t from) {
  const std::size_t found = text.find(end, from);
  return found == std::string_view::npos ? text.size() : found + end.size();
}

std::size_t block_comment_length(std::string_view text) {
  std::size_t i = 2;
  for (int depth = 1; depth > 0 && i < text.size(); ++i) {
    if (const std::string_view pair = text.substr(i, 2); pair == "/*" || pair == "*/") {
      depth += pair == "/*" ? 1 : -1;
      ++i;
    }
  }
  return i;
}

std::size_t escaped_string_length(std::string_view text) {
  std::size_t i = 2;
  while (i < text.size() && (text[i] != '\'' || text.substr(i, 2) == "''")) {
    i += text[i] == '\\' || text[i] == '\'' ? 2 : 1;
  }
  return std::min(i + 1, text.size());
}

}  // namespace

bool is_name_character(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || byte >= 0x80;
}

std::size_t token_length(std::string_view text) {
  if (text.starts_with("--")) {
    return std::min(text.find_first_of("\r\n"), text.size());
  }
  if (text.starts_with("/*")) {
    return block_comment_length(text);
  }
  if (text.starts_with("e'") || text.starts_with("E'")) {
    return escaped_string_length(text);
  }
  if (text[0] == '\'' || text[0] == '"') {
    return past(text, text.substr(0, 1), 1);
  }
  const bool is_name = is_name_character(text[0]);
  std::size_t i = 1;
  while ((is_name || text[0] == '$') && i < text.size() &&
         (is_name_character(text[i]) || (is_name && text[i] == '$'))) {
    ++i;
  }
  return text[0] == '$' && text.substr(i, 1) == "$" ? past(text, text.substr(0, i + 1), i + 1) : i;
}

std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (; !text.empty(); text.remove_prefix(tokens.back().size())) {
    tokens.push_back(text.substr(0, token_length(text)));
  }
  return tokens;
}

bool is_blank(std::string_view token) {
  return token.starts_with("--") || token.starts_with("/*") || std::isspace(static_cast<unsigned char>(token[0])) != 0;
}

}  // namespace floeline::sql
