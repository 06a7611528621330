#include "sql/syntax/query_text.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {
namespace {

bool is_name_character(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || byte >= 0x80;
}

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

/// The length of the comment, quoted text, name or single character that `text` starts with.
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

Json& nth_select(Json& statement, std::size_t number) {
  const Json* found = nullptr;
  std::size_t next = 0;
  contains(statement, [&](const Json& node) {
    found = &node;
    return type_of(node) == "SELECT_NODE" && next++ == number;
  });
  return const_cast<Json&>(*found);
}

bool may_end_select_list(std::string_view rest) {
  constexpr std::string_view kEndings[] = {")",     "from",   "where", "group", "having", "window", "qualify",  "order",
                                           "limit", "offset", "fetch", "using", "union",  "except", "intersect"};
  return rest.empty() || std::ranges::any_of(kEndings, [&](std::string_view word) {
           return equals_ignoring_case(rest.substr(0, word.size()), word);
         });
}

bool parses_to(Session& session, const std::string& text, const Json& tree) try {
  return without_layout(parse_select(session, text)) == tree;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::Config) {
    throw;
  }
  return false;
}

/// The tree tells only where nodes start, so the parser is asked which of the possible ends is the real one.
std::string append_to_select_list(Session& session, const std::string& text, std::size_t select,
                                  std::string_view column) {
  Json wanted = parse_select(session, text);
  Json& items = nth_select(wanted, select)["select_list"];
  std::size_t start = 0;
  walk(items, [&](const Json& node) {
    start = location_of(node) < text.size() ? std::max(start, location_of(node)) : start;
    return true;
  });
  if (start == 0) {
    // A bare FROM has no select list, and passes every column on.
    return text;
  }
  items.push_back({{"class", "COLUMN_REF"}, {"type", "COLUMN_REF"}, {"column_names", Json::array({column})}});
  wanted = without_layout(std::move(wanted));
  for (std::size_t end = start; end <= text.size(); ++end) {
    if (!may_end_select_list(std::string_view(text).substr(end))) {
      continue;
    }
    // The list may end in a comma already.
    for (const char* separator : {",", ""}) {
      std::string longer = fmt::format("{}{} {} {}", text.substr(0, end), separator, column, text.substr(end));
      if (parses_to(session, longer, wanted)) {
        return longer;
      }
    }
  }
  throw Error(ErrorKind::Config, "The end of a select list was not found");
}

}  // namespace

std::string as_subquery(std::string_view text) {
  std::string kept;
  bool ends_in_comment = false;
  while (!text.empty()) {
    const std::string_view token = text.substr(0, token_length(text));
    if (token != ";") {
      kept += token;
      ends_in_comment = token.starts_with("--");
    }
    text.remove_prefix(token.size());
  }
  return ends_in_comment ? kept + "\n" : kept;
}

std::string append_to_select_lists(Session& session, std::string text, const std::set<std::size_t>& selects,
                                   std::string_view column) {
  for (const std::size_t select : selects) {
    text = append_to_select_list(session, text, select, column);
  }
  return text;
}

}  // namespace floeline::sql
