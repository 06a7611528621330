#include "sql/syntax/table_references.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "sql/syntax/syntax.h"
#include "sql/syntax/tokens.h"

namespace floeline::sql {
namespace {

/// DuckDB makes plain spaces of these before it parses, which would shift the places that it reports.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::array<std::string_view, 7> kSpaces = {"\u00A0", "\u2002", "\u2003", "\u2009",
                                                       "\u200B", "\u202F", "\u3000"};
  std::string plain;
  for (const std::string_view token : tokens_of(text)) {
    std::string own(token);
    for (const std::string_view space : kSpaces) {
      while (own.contains(space) && !token.contains('\'') && !token.contains('"') && !token.contains('$')) {
        own.replace(own.find(space), space.size(), " ");
      }
    }
    plain += own;
  }
  return plain;
}

/// Names joined by dots, as the text spells them.
struct DottedName {
  std::size_t begin = 0;
  /// In lower case and without quotes, and where each ends.
  std::vector<std::string> parts;
  std::vector<std::size_t> ends;
  /// The word before it.
  std::string after;
};

std::vector<DottedName> dotted_names_in(std::string_view text) {
  std::vector<DottedName> names;
  std::string_view previous = ";";
  std::string_view before_previous = ";";
  const auto is_quoted = [](std::string_view token) {
    return token.size() > 1 && (token[0] == '"' || token[0] == '\'');
  };
  const auto is_name = [&](std::string_view token) { return is_quoted(token) || is_name_character(token[0]); };
  for (const std::string_view token : tokens_of(text)) {
    if (is_blank(token)) {
      continue;
    }
    const std::size_t begin = token.data() - text.data();
    const std::string part = to_lower(is_quoted(token) ? token.substr(1, token.size() - 2) : token);
    if (is_quoted(token) && previous[0] == token[0] && !names.empty() && names.back().ends.back() == begin) {
      names.back().parts.back() += token[0] + part;
      names.back().ends.back() = begin + token.size();
    } else if (is_name(token)) {
      if (previous != "." || !is_name(before_previous)) {
        names.push_back({.begin = begin, .after = to_lower(previous)});
      }
      names.back().parts.push_back(part);
      names.back().ends.push_back(begin + token.size());
    }
    before_previous = std::exchange(previous, token);
  }
  return names;
}

Json tree_of(Session& session, const std::string& text) try {
  return parse_select(session, text);
} catch (const Error& error) {
  throw error.kind() == ErrorKind::Config ? error.with_cause(ErrorCause::QueryDoesNotParse) : error;
}

class Replacing {
 public:
  Replacing(Session& session, std::string text)
      : text_(std::move(text)), tree_(tree_of(session, text_)), tables_(tree_), names_(dotted_names_in(text_)) {
    walk(tree_, [this](const Json& node) {
      if (column_path(node).size() > 2) {
        qualified_columns_.push_back(&node);
      }
      for (const Json& entry : member(member(node, "cte_map"), "map")) {
        cte_names_.insert(to_lower(text_of(entry, "key")));
      }
      return true;
    });
  }

  std::string apply(const TableReplacer& replacer) {
    for (const Json* table : tables_.tables()) {
      const RelationName name = relation_name(*table);
      const DottedName* spelt = spelling_of(*table, name);
      const std::string_view before = std::string_view(text_).substr(0, spelt == nullptr ? 0 : spelt->begin);
      const std::optional<std::string> replacement = replacer(name, static_cast<int>(std::ranges::count(before, '\n')));
      if (replacement && spelt == nullptr) {
        throw Error(ErrorKind::Config, "Cannot find where the query names {}", printable(name.to_string()))
            .with_hint("Write the name plainly, with ordinary spaces around it.");
      }
      if (replacement && !name.qualifier.empty() && cte_names_.contains(to_lower(name.to_string()))) {
        throw Error(ErrorKind::Config, "A CTE has the whole name of the table {}", printable(name.to_string()))
            .with_hint("Give the CTE another name.");
      }
      if (replacement) {
        replace(*table, *spelt, *replacement);
      }
    }
    for (const auto& [begin, edit] : std::views::reverse(edits_)) {
      const auto lines = std::ranges::count(std::string_view(text_).substr(begin, edit.end - begin), '\n');
      text_.replace(begin, edit.end - begin, edit.text + std::string(lines, '\n'));
    }
    return std::move(text_);
  }

 private:
  struct Edit {
    std::size_t end = 0;
    std::string text;
  };

  /// After these words a table takes no alias, and the tree may not say where it is.
  static bool takes_alias(const DottedName& spelt) {
    constexpr std::array<std::string_view, 5> kWords = {"table", "describe", "desc", "summarize", "show"};
    return !std::ranges::contains(kWords, spelt.after);
  }

  [[nodiscard]] const DottedName* spelling_of(const Json& table, const RelationName& name) const {
    const auto found = std::ranges::find_if(names_, [&](const DottedName& one) {
      return (one.begin == location_of(table) || !takes_alias(one)) &&
             join(one.parts, ".") == to_lower(name.to_string());
    });
    return found == names_.end() ? nullptr : &*found;
  }

  /// How many leading parts of a column's name are the table's, if that is more than one.
  static std::size_t parts_naming(const DottedName& table, const Json& column) {
    const std::vector<std::string> path = column_path(column);
    for (std::size_t count = std::min(table.parts.size(), path.size() - 1); count > 1; --count) {
      if (std::ranges::equal(std::span(path).first(count), std::span(table.parts).last(count))) {
        return count;
      }
    }
    return 0;
  }

  void replace(const Json& table, const DottedName& spelt, const std::string& replacement) {
    if (!text_of(table, "alias").empty() || !takes_alias(spelt)) {
      edits_[spelt.begin] = {spelt.ends.back(), replacement};
      return;
    }
    const RelationName name = relation_name(table);
    const bool has_namesake = std::ranges::any_of(tables_.tables(), [&](const Json* other) {
      return alias_of(*other) == alias_of(table) && !relation_name(*other).matches(name);
    });
    std::string alias = name.name;
    if (text_[spelt.begin] == '\'') {
      // DuckDB calls a file by its name, up to the first dot.
      alias = split(split(alias, '/').back(), '.').front();
    }
    for (const Json* column : qualified_columns_) {
      const auto written = std::ranges::find(names_, location_of(*column), &DottedName::begin);
      if (const std::size_t count = parts_naming(spelt, *column); count > 0 && written != names_.end()) {
        alias = has_namesake ? name.to_string() : alias;
        edits_[written->begin] = {written->ends.at(count - 1), quote_identifier(alias)};
      }
    }
    edits_[spelt.begin] = {spelt.ends.back(), fmt::format("{} AS {}", replacement, quote_identifier(alias))};
  }

  std::string text_;
  Json tree_;
  TableNames tables_;
  std::vector<DottedName> names_;
  std::vector<const Json*> qualified_columns_;
  std::set<std::string> cte_names_;
  /// By where each begins.
  std::map<std::size_t, Edit> edits_;
};

}  // namespace

std::string replace_tables(Session& session, std::string text, const TableReplacer& replacer) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  return Replacing(session, is_ascii ? std::move(text) : with_plain_spaces(text)).apply(replacer);
}

}  // namespace floeline::sql
