#include "sql/syntax/query_text.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sql/syntax/syntax.h"
#include "sql/syntax/tokens.h"

namespace floeline::sql {
namespace {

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

std::string on_one_line(std::string_view text) {
  std::string kept;
  for (const std::string_view token : tokens_of(text)) {
    if (!is_blank(token) && token != ";") {
      kept += token;
    } else if (!kept.empty() && !kept.ends_with(' ')) {
      kept += ' ';
    }
  }
  return kept;
}

std::string replace_parameters(std::string_view text,
                               const std::function<std::string(const std::string& name, int line)>& value_of) {
  std::string replaced;
  int line = 0;
  for (const std::string_view token : tokens_of(text)) {
    const bool is_parameter = token.size() > 1 && token.starts_with('$') && !token.substr(1).contains('$') &&
                              std::isdigit(static_cast<unsigned char>(token[1])) == 0;
    replaced += is_parameter ? value_of(std::string(token.substr(1)), line) : std::string(token);
    line += static_cast<int>(std::ranges::count(token, '\n'));
  }
  return replaced;
}

std::string append_to_select_lists(Session& session, std::string text, const std::set<std::size_t>& selects,
                                   std::string_view column) {
  for (const std::size_t select : selects) {
    text = append_to_select_list(session, text, select, column);
  }
  return text;
}

}  // namespace floeline::sql
