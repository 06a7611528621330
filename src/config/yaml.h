#pragma once

// YAML as a tree that knows where each value stands, so that every complaint can name its line.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace floeline::config {

struct Variable {
  std::string text;
  /// The same value as SQL spells it.
  std::string literal;
};
using Variables = std::map<std::string, Variable>;

struct Node {
  enum class Kind : std::uint8_t { Null, Scalar, List, Map };

  Kind kind = Kind::Null;
  /// A scalar as written, before variables are expanded.
  std::string raw;
  /// Written without quotes, `|`, `>` or a tag.
  bool is_plain = false;
  /// A list's items or a map's values, in order.
  std::vector<Node> items;
  /// The key under which it stands in a map. A list's items have the list's.
  std::string key;

  std::shared_ptr<const std::string> file;
  /// Those that `${name}` stands for before the environment's. May be null.
  std::shared_ptr<const Variables> variables;
  /// The line of its key, if it has one.
  int line = 1;
  /// The line on which a scalar's text starts.
  int text_line = 1;

  /// "file:line"
  [[nodiscard]] std::string place() const;
  /// A map's value, or null.
  [[nodiscard]] const Node* find(std::string_view name) const;
};

/// A whole UTF-8 or UTF-16 file as UTF-8, without its byte order mark and with LF line ends. Throws Config for anything
/// else.
std::string read_text_file(const std::string& path);

/// The file's one document, with aliases and `<<` resolved. Null if it is empty. Throws Config with the line.
Node load_yaml(const std::string& path);

/// The same for text from elsewhere, which messages call `path`.
Node parse_yaml(std::string text, const std::string& path);

}  // namespace floeline::config
