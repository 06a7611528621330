#include "config/values.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <set>

#include "base/text.h"

namespace floeline::config {
namespace {

std::string_view describe(const Node& node) {
  switch (node.kind) {
    case Node::Kind::Null:
      return "empty";
    case Node::Kind::Scalar:
      return "a single value";
    case Node::Kind::List:
      return "a list";
    case Node::Kind::Map:
      return "a map";
  }
  std::unreachable();
}

Error wrong_shape(const Node& node, std::string_view wanted) {
  return error_at(node, "'{}' must be {}, but it is {}", printable(node.key), wanted, describe(node));
}

bool is_variable_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

/// `reference` is what stands between the braces.
std::string variable_value(std::string_view reference, const Variables* variables) {
  const std::size_t mark = reference.find(":-");
  const std::string name(reference.substr(0, mark));
  if (!is_variable_name(name) || reference.contains("${")) {
    throw Error(ErrorKind::Config, "A variable is written wrongly")
        .with_hint("Write ${{NAME}} or ${{NAME:-default}}, or $${{ for the characters themselves.");
  }
  if (variables != nullptr && variables->contains(name)) {
    return variables->at(name).text;
  }
  const char* value = std::getenv(name.c_str());
  if (mark != std::string_view::npos && (value == nullptr || *value == '\0')) {
    return std::string(reference.substr(mark + 2));
  }
  if (value == nullptr) {
    throw Error(ErrorKind::Config, "The environment variable {} is not set", printable(name))
        .with_hint("Set it, or give a default: ${{{}:-value}}.", printable(name));
  }
  return value;
}

const std::string& raw_of(const Node& node) {
  if (node.kind != Node::Kind::Scalar) {
    throw wrong_shape(node, "a single value");
  }
  return node.raw;
}

std::string not_blank(const Node& node, std::string text) {
  if (trim(text).empty()) {
    throw error_at(node, "'{}' is empty", printable(node.key));
  }
  return text;
}

std::string suggest_among(std::string_view word, std::span<const std::string_view> words) {
  return suggest(word, std::vector<std::string>(words.begin(), words.end()));
}

}  // namespace

Error unsupported(std::string_view what) {
  return {ErrorKind::Unsupported, "{} is not supported by this version", what};
}

Error blame(const Node& node, const Error& error) {
  return error_at(node, "{}", error.message()).with_hint("{}", error.hint());
}

std::string lines_below(const std::string& place, std::int64_t lines) {
  const std::size_t colon = place.rfind(':');
  const std::optional<std::int64_t> line = parse_integer(place.substr(colon + 1));
  return line ? fmt::format("{}:{}", place.substr(0, colon), *line + lines) : place;
}

std::string shown(const Node& node) {
  const std::size_t scheme_end = node.raw.find("://");
  return printable(scheme_end == std::string::npos ? node.raw : node.raw.substr(0, scheme_end) + "://…");
}

std::string expand_variables(std::string_view text, const Variables* variables) {
  std::string expanded;
  for (std::size_t start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
    expanded += text.substr(0, start);
    if (start > 0 && text[start - 1] == '$') {
      expanded += '{';
      text.remove_prefix(start + 2);
      continue;
    }
    const std::size_t end = text.find('}', start);
    if (end == std::string_view::npos) {
      throw Error(ErrorKind::Config, "A '${{' is never closed").with_hint("Write $${{ for the characters themselves.");
    }
    expanded += variable_value(text.substr(start + 2, end - start - 2), variables);
    text.remove_prefix(end + 1);
  }
  return expanded += text;
}

void check_keys(const Node& node, std::string_view what, std::span<const std::string_view> keys) {
  if (node.kind != Node::Kind::Map) {
    throw error_at(node, "Expected {}, written as a map, but this is {}", what, describe(node))
        .with_hint("Its keys are {}.", join(std::vector<std::string>(keys.begin(), keys.end())));
  }
  for (const Node& entry : node.items) {
    if (!std::ranges::contains(keys, entry.key)) {
      throw error_at(entry, "Unknown key '{}' in {}", shown({.raw = entry.key}), what)
          .with_hint("{}", suggest_among(entry.key, keys));
    }
  }
}

const Node& required(const Node& map, std::string_view key) {
  const Node* value = map.find(key);
  if (value == nullptr) {
    throw error_at(map, "'{}' is missing", key);
  }
  return *value;
}

std::span<const Node> entries_of(const Node& node) {
  if (node.kind != Node::Kind::Map && node.kind != Node::Kind::Null) {
    throw wrong_shape(node, "a map of names to values");
  }
  return node.items;
}

std::span<const Node> items_of(const Node& node) {
  return node.kind == Node::Kind::List || node.kind == Node::Kind::Null ? std::span(node.items) : std::span(&node, 1);
}

std::string value_of(const Node& node) {
  const std::string& raw = raw_of(node);
  try {
    return expand_variables(raw, node.variables.get());
  } catch (const Error& error) {
    throw blame(node, error);
  }
}

std::string text_of(const Node& node) { return not_blank(node, value_of(node)); }

std::string sql_of(const Node& node) { return not_blank(node, raw_of(node)); }

std::vector<std::string> names_of(const Node& node) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const Node& item : items_of(node)) {
    names.push_back(text_of(item));
    if (!seen.insert(names.back()).second) {
      throw error_at(item, "'{}' lists '{}' twice", printable(node.key), shown(item));
    }
  }
  return names;
}

std::vector<std::string> some_names_of(const Node& node) {
  std::vector<std::string> names = names_of(node);
  if (names.empty()) {
    throw error_at(node, "'{}' needs at least one column", printable(node.key));
  }
  return names;
}

std::size_t choice_of(const Node& node, std::span<const std::string_view> words) {
  const std::string word = text_of(node);
  const auto found =
      std::ranges::find_if(words, [&](std::string_view next) { return equals_ignoring_case(next, word); });
  if (found == words.end()) {
    throw error_at(node, "'{}' cannot be '{}'", printable(node.key), shown(node))
        .with_hint("{}", suggest_among(word, words));
  }
  return found - words.begin();
}

std::int64_t count_of(const Node& node) {
  const auto count = parse_integer(text_of(node));
  if (!count || *count < 0) {
    throw error_at(node, "'{}' must be a whole number, 0 or more, not '{}'", printable(node.key), shown(node));
  }
  return *count;
}

Amount amount_of(const Node& node) {
  const std::string text = text_of(node);
  if (const auto count = parse_integer(text); count && *count >= 0) {
    return {.value = static_cast<double>(*count)};
  }
  double percent = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, percent);
  if (error != std::errc() || trim({end, last}) != "%" || !(percent >= 0 && percent <= 100)) {
    throw error_at(node, "'{}' cannot be '{}'", printable(node.key), shown(node))
        .with_hint("Give a number of rows, such as 100, or a share from 0% to 100%.");
  }
  return {.value = percent, .is_percent = true};
}

std::int64_t duration_ms_of(const Node& node) {
  if (const auto duration_ms = parse_duration_ms(text_of(node))) {
    return *duration_ms;
  }
  throw error_at(node, "'{}' cannot be {}", node.key, shown(node)).with_hint("Give a duration such as 30s, 2h or 5d.");
}

TableRef table_of(const Node& node) {
  const std::string text = text_of(node);
  try {
    return TableRef::parse(text);
  } catch (const Error& error) {
    throw blame(node, error);
  }
}

std::vector<iceberg::Field> columns_of(const Node& node) {
  std::vector<iceberg::Field> fields;
  std::set<std::string> seen;
  for (const Node& entry : entries_of(node)) {
    if (!seen.insert(to_lower(entry.key)).second) {
      throw error_at(entry, "The column '{}' differs from another only in case", printable(entry.key));
    }
    const std::string type = text_of(entry);
    if (std::ranges::count(type, '(') + std::ranges::count(type, '<') >
        std::ranges::count(type, ')') + std::ranges::count(type, '>')) {
      throw error_at(entry, "The type '{}' is not closed", shown(entry))
          .with_hint("Between braces, put quotes around a type that holds a comma: \"decimal(9, 2)\".");
    }
    try {
      fields.push_back({.name = entry.key, .type = iceberg::parse_type(type)});
    } catch (const Error& error) {
      throw blame(entry, error);
    }
  }
  return fields;
}

}  // namespace floeline::config
