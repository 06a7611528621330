#include "pipeline/definition/sql_file.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.h"
#include "config/values.h"
#include "pipeline/definition/read_target.h"
#include "sql/syntax/tokens.h"

namespace floeline::pipeline {
namespace {

using config::Node;

constexpr auto kPipelineKeys = std::to_array<std::string_view>({"name", "sources", "tests", "spark", "tags", "vars"});

std::size_t indent_of(std::string_view line) { return std::min(line.find_first_not_of(" \t"), line.size()); }

/// The text of the leading comments, with each line where it is in the file.
std::vector<std::string> leading_comment_lines(std::string_view text) {
  std::vector<std::string> lines(1);
  for (std::string_view token; !text.empty() && sql::is_blank(token = text.substr(0, sql::token_length(text)));
       text.remove_prefix(token.size())) {
    if (token == "\n") {
      lines.emplace_back();
    } else if (token.starts_with("--")) {
      lines.back() = token.substr(2);
    } else if (token.starts_with("/*") && token.size() >= 4) {
      std::vector<std::string> inner = split(token.substr(2, token.size() - 4), '\n');
      for (std::string& line : inner) {
        // The column of stars that many put down the side.
        line.erase(0, trim(line) == "*" || trim(line).starts_with("* ") ? indent_of(line) + 1 : 0);
      }
      lines.pop_back();
      lines.append_range(inner);
    }
  }
  return lines;
}

/// What comes before the colon of `word:`, if the line starts so. "Note: …" and "Table: of orders" are prose, but
/// "Table: a.b" is a mistake.
std::optional<std::string_view> key_starting(std::string_view line) {
  const std::string_view key = line.substr(0, line.find(':'));
  const std::string lower = to_lower(key);
  const bool is_known = std::ranges::contains(kTargetKeys, lower) || std::ranges::contains(kPipelineKeys, lower);
  const bool is_word = !key.empty() && key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string_view::npos;
  const bool ends_as_key = key.size() + 1 == line.size() || (key.size() < line.size() && line[key.size() + 1] == ' ');
  const std::string_view value = trim(line.substr(std::min(key.size() + 1, line.size())));
  const bool is_phrase = value.contains(' ') && value.find_first_of("[{") == std::string_view::npos;
  const bool is_mistake = is_known && key.size() < line.size() && (is_word || !is_phrase);
  return (is_word && ends_as_key) || is_mistake ? std::optional(key) : std::nullopt;
}

/// Such as `- not_null: [a]`, and unlike a point in a list of prose.
bool is_list_entry(std::string_view line) {
  return line.starts_with("- ") && (trim(line.substr(2)).starts_with('{') || key_starting(trim(line.substr(2))));
}

/// Keeps the keys and what is indented under them, and blanks the prose.
std::vector<std::string> yaml_lines_of(std::vector<std::string> lines) {
  std::size_t margin = 0;
  bool goes_on = false;
  // Prose between the entries of a list must not hide those that follow it.
  bool has_list = false;
  for (std::string& line : lines) {
    const std::size_t indent = indent_of(line);
    const std::string_view rest = trim(line);
    goes_on |= has_list && is_list_entry(rest);
    if (goes_on && (rest.empty() || indent > margin || (indent == margin && rest.starts_with("- ")))) {
      line.erase(0, std::min(margin, indent));
    } else if (const std::optional<std::string_view> key = key_starting(rest)) {
      margin = indent;
      has_list = rest.ends_with(':');
      // YAML would take an indented remark for the rest of the name.
      goes_on = has_list || (key != "table" && key != "name");
      line = std::string(rest);
    } else {
      goes_on = false;
      line.clear();
    }
  }
  return lines;
}

void check_comment_keys(const Node& keys) {
  std::vector<std::string_view> allowed(std::from_range, kPipelineKeys);
  std::ranges::copy_if(kTargetKeys, std::back_inserter(allowed), [](std::string_view key) {
    return !key.starts_with("sql") && key != "python" && key != "cpp" && key != "version";
  });
  try {
    config::check_keys(keys, "the comment that begins a SQL file", allowed);
  } catch (const Error& error) {
    throw error.with_hint("{} If the line is prose, begin it with a capital.", error.hint());
  }
}

}  // namespace

std::optional<Node> load_sql_file(const std::string& file, const Defaults& defaults, std::vector<Error>& faults) {
  const std::string text = config::read_text_file(file);
  const std::vector<std::string> lines = yaml_lines_of(leading_comment_lines(text));
  if (defaults.name_space() == nullptr &&
      std::ranges::none_of(lines, [](const std::string& line) { return to_lower(line).starts_with("table:"); })) {
    return std::nullopt;
  }
  Node keys = config::parse_yaml(join(lines, "\n"), file);
  Node pipeline{.kind = Node::Kind::Map, .file = keys.file};
  Node target = pipeline;
  target.key = "targets";
  if (keys.kind != Node::Kind::Null) {
    note_failure(faults, [&] { check_comment_keys(keys); });
  }
  for (Node& entry : keys.items) {
    (std::ranges::contains(kPipelineKeys, entry.key) ? pipeline : target).items.push_back(std::move(entry));
  }
  if (target.find("table") == nullptr) {
    Node& table = target.items.emplace_back(*defaults.name_space());
    table.key = "table";
    table.raw += "." + std::filesystem::path(file).stem().string();
  }
  target.items.push_back({.kind = Node::Kind::Scalar, .raw = text, .key = "sql", .file = keys.file});
  pipeline.items.push_back(std::move(target));
  return pipeline;
}

}  // namespace floeline::pipeline
