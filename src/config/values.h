#pragma once

// Reads checked values from YAML. Everything here throws Config with the file and line.

#include <initializer_list>
#include <span>

#include "base/error.h"
#include "config/pipeline.h"
#include "config/yaml.h"

namespace floeline::config {

using Words = std::initializer_list<std::string_view>;

template <typename... Args>
Error error_at(const Node& node, fmt::format_string<Args...> message, Args&&... args) {
  return Error(ErrorKind::Config, message, std::forward<Args>(args)...).at(node.place());
}

/// `what` is valid in a pipeline or a catalog, but this version lacks it.
Error unsupported(std::string_view what);

/// An error from a parser that knows no files, as a fault of this value.
Error blame(const Node& node, const Error& error);

/// "file:line", that many lines further down.
std::string lines_below(const std::string& place, std::int64_t lines);

/// The value for a message: as written, so that no variable's content shows, and without a URI's credentials.
std::string shown(const Node& node);

/// Replaces `${VAR}` and `${VAR:-default}` from `variables`, or else the environment. `$${` stands for `${`.
std::string expand_variables(std::string_view text, const Variables* variables = nullptr);

/// Checks that the node is a map with no keys but these. `what` names it, such as "a target".
void check_keys(const Node& node, std::string_view what, std::span<const std::string_view> keys);
inline void check_keys(const Node& node, std::string_view what, Words keys) { check_keys(node, what, std::span(keys)); }
const Node& required(const Node& map, std::string_view key);

/// A map's values.
std::span<const Node> entries_of(const Node& node);
/// A list's items. Any other value is a list of one.
std::span<const Node> items_of(const Node& node);

/// A scalar with its variables expanded. It may be empty.
std::string value_of(const Node& node);
/// The same, but never empty.
std::string text_of(const Node& node);
/// Never empty, and never expanded.
std::string sql_of(const Node& node);
/// Distinct texts.
std::vector<std::string> names_of(const Node& node);
/// The same, and at least one.
std::vector<std::string> some_names_of(const Node& node);
/// The position of the value among `words`.
std::size_t choice_of(const Node& node, std::span<const std::string_view> words);
inline std::size_t choice_of(const Node& node, Words words) { return choice_of(node, std::span(words)); }
std::int64_t count_of(const Node& node);
Amount amount_of(const Node& node);
std::int64_t duration_ms_of(const Node& node);
TableRef table_of(const Node& node);
/// `{name: type}`
std::vector<iceberg::Field> columns_of(const Node& node);

}  // namespace floeline::config
