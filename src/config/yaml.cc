#include "config/yaml.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <sstream>

#include <fcntl.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "base/file_descriptor.h"
#include "base/text.h"
#include "io/text_decoder.h"

namespace floeline::config {
namespace {

constexpr std::int64_t kMaxFileBytes = std::int64_t{16} << 20;
constexpr std::size_t kMaxDepth = 64;
/// The memory that anchors and aliases may copy, since a few lines of them can describe billions of values.
constexpr std::size_t kMaxCopiedBytes = std::size_t{64} << 20;

Error too_deep() { return {ErrorKind::Config, "Values are nested more than {} deep", kMaxDepth}; }

/// Builds the tree from the parser's events.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(const std::string& path, std::string_view text)
      : file_(std::make_shared<const std::string>(path)), text_(text), root_{.file = file_} {}

  Node take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(started_, true)) {
      throw Error(ErrorKind::Config, "A second YAML document starts here")
          .with_hint("Keep one document in each file, and check for a stray '---' or bracket.")
          .at(node_at(mark, Node::Kind::Null).place());
    }
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Node node = node_at(mark, Node::Kind::Null);
    node.raw = null_spelling(mark);
    node.is_plain = true;
    add(std::move(node), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node node = node_at(mark, Node::Kind::Scalar);
    check_tag(node, tag);
    node.raw = value;
    node.is_plain = tag == "?";
    if (node.is_plain && (value.starts_with("\u201C") || value.starts_with("\u2018"))) {
      throw Error(ErrorKind::Config, "This value starts with a curly quote, which to YAML is no quote")
          .with_hint("Use straight quotes. If the curly ones belong to the value, put straight ones around it.")
          .at(node.place());
    }
    if (const std::string_view rest = text_at(mark); rest.starts_with('|') || rest.starts_with('>')) {
      ++node.text_line;
    }
    add(std::move(node), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Node here = node_at(mark, Node::Kind::Null);
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      throw Error(ErrorKind::Config, "An alias stands inside the value that it names").at(here.place());
    }
    charge_for_copy(found->second, open_.size(), here);
    add(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(node_at(mark, Node::Kind::List), tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(node_at(mark, Node::Kind::Map), tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Node node;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<Node> pending_key;
    std::set<std::string> keys;
    /// The maps given under `<<`.
    std::vector<Node> bases;
  };

  [[nodiscard]] Node node_at(const YAML::Mark& mark, Node::Kind kind) const {
    return {.kind = kind, .file = file_, .line = mark.line + 1, .text_line = mark.line + 1};
  }

  [[nodiscard]] std::string_view text_at(const YAML::Mark& mark) const {
    return text_.substr(std::min<std::size_t>(mark.pos, text_.size()));
  }

  [[nodiscard]] bool expects_key() const {
    return !open_.empty() && open_.back().node.kind == Node::Kind::Map && !open_.back().pending_key;
  }

  /// The parser does not say how a null was spelt, and marks an absent value at whatever follows it.
  [[nodiscard]] std::string_view null_spelling(const YAML::Mark& mark) const {
    const std::string_view rest = text_at(mark);
    const std::string_view word = rest.substr(0, rest.find_first_of(expects_key() ? " \t\n,]}:" : " \t\n,]}"));
    return word == "null" || word == "Null" || word == "NULL" || word == "~" ? word : "";
  }

  static void check_tag(const Node& node, const std::string& tag) {
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      throw Error(ErrorKind::Config, "YAML tags are not supported")
          .with_hint("Put quotes around a value that starts with '!'.")
          .at(node.place());
    }
  }

  void charge_for_copy(const Node& node, std::size_t depth, const Node& where) {
    copied_bytes_ += sizeof(Node) + node.raw.size() + node.key.size();
    if (copied_bytes_ > kMaxCopiedBytes) {
      throw Error(ErrorKind::Config, "Aliases expand to more than {}", format_bytes(kMaxCopiedBytes)).at(where.place());
    }
    if (depth > kMaxDepth) {
      throw too_deep().at(where.place());
    }
    for (const Node& item : node.items) {
      charge_for_copy(item, depth + 1, where);
    }
  }

  void open(Node node, const std::string& tag, YAML::anchor_t anchor) {
    check_tag(node, tag);
    if (open_.size() == kMaxDepth) {
      throw too_deep().at(node.place());
    }
    open_.push_back({.node = std::move(node), .anchor = anchor});
  }

  void close() {
    Collection done = std::move(open_.back());
    open_.pop_back();
    for (Node& base : done.bases) {
      if (base.kind != Node::Kind::Map) {
        throw Error(ErrorKind::Config, "'<<' takes a map or a list of maps").at(base.place());
      }
      for (Node& entry : base.items) {
        if (done.keys.insert(entry.key).second) {
          done.node.items.push_back(std::move(entry));
        }
      }
    }
    add(std::move(done.node), done.anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      charge_for_copy(node, 0, node);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      root_ = std::move(node);
    } else if (open_.back().node.kind == Node::Kind::List) {
      open_.back().node.items.push_back(std::move(node));
    } else if (expects_key()) {
      add_key(open_.back(), std::move(node));
    } else {
      add_value(open_.back(), std::move(node));
    }
  }

  static void add_key(Collection& map, Node key) {
    if (key.kind == Node::Kind::List || key.kind == Node::Kind::Map) {
      throw Error(ErrorKind::Config, "A key must be text")
          .with_hint("Put quotes around a value that holds braces or brackets.")
          .at(key.place());
    }
    if (!map.keys.insert(key.raw).second) {
      throw Error(ErrorKind::Config, "The key '{}' is given twice", printable(key.raw))
          .with_hint("Keep one of them.")
          .at(key.place());
    }
    map.pending_key = std::move(key);
  }

  static void add_value(Collection& map, Node value) {
    const Node key = *std::exchange(map.pending_key, std::nullopt);
    value.key = key.raw;
    value.line = key.line;
    if (!key.is_plain || key.raw != "<<") {
      if (value.kind == Node::Kind::List) {
        for (Node& item : value.items) {
          item.key = key.raw.substr(0, 80);
        }
      }
      map.node.items.push_back(std::move(value));
    } else if (value.kind == Node::Kind::List) {
      map.bases = std::move(value.items);
    } else {
      map.bases.push_back(std::move(value));
    }
  }

  std::shared_ptr<const std::string> file_;
  std::string_view text_;
  Node root_;
  bool started_ = false;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::size_t copied_bytes_ = 0;
};

/// Decoded here and not by yaml-cpp, which lets invalid bytes through in silence. An older encoding is never guessed
/// at, since a misread letter in a query would change its rows. Comment lines may hold any bytes.
std::string as_utf8(const std::string& bytes, const std::string& path) {
  const std::optional<std::string> wide = io::wide_encoding_of(bytes);
  io::TextDecoder decoder(wide.value_or("UTF-8"));
  std::string text;
  try {
    if (wide) {
      decoder.decode(bytes, true, text);
      return text;
    }
    for (const std::string& line : split(bytes, '\n')) {
      const bool is_comment = trim(line).starts_with('#') && !trim(line).contains('\r');
      decoder.decode(is_comment ? "" : line, true, text);
      text += '\n';
    }
    return bytes;
  } catch (const Error&) {
    throw Error(ErrorKind::Config, "{}:{}: This line is not valid {}", path, std::ranges::count(text, '\n') + 1,
                wide.value_or("UTF-8"))
        .with_hint("The file may be in an older encoding, such as Windows-1252. Save it as UTF-8.");
  }
}

/// What word processors and web pages put in place of YAML's own signs. The parser would take it for text.
void refuse_lookalikes(std::string_view line) {
  const std::string_view start = line.substr(std::min(line.find_first_not_of(' '), line.size()));
  if (start.starts_with("\u00A0") || start.starts_with("\u3000")) {
    throw Error(ErrorKind::Config, "This line is indented with no-break or wide spaces")
        .with_hint("They come with text copied from a page. Replace them with plain spaces.");
  }
  if (const std::size_t colon = start.find(":\u00A0");
      colon != std::string_view::npos && colon == start.find_first_not_of("- _abcdefghijklmnopqrstuvwxyz")) {
    throw Error(ErrorKind::Config, "A no-break space follows this key").with_hint("Replace it with a plain space.");
  }
  if (line.starts_with("```")) {
    throw Error(ErrorKind::Config, "This line is a Markdown code fence")
        .with_hint("Remove it, and the one at the end.");
  }
}

Error tab_error() {
  return Error(ErrorKind::Config, "This line is indented with a tab").with_hint("YAML is indented with spaces.");
}

/// The line itself is never shown, as it may hold a secret.
Error syntax_error(const YAML::Exception& error, std::string_view line) {
  if (line.substr(0, line.find_first_not_of(" \t")).contains('\t')) {
    return tab_error();
  }
  return Error(ErrorKind::Config, "Not valid YAML: {}", printable(error.msg))
      .with_hint(
          "Check the indentation, quotes and brackets here and above. Put quotes around a value that holds "
          "': ', ' #' or '${{', or that starts with '*'.");
}

}  // namespace

std::string Node::place() const { return fmt::format("{}:{}", *file, line); }

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Node::key);
  return kind != Kind::Map || found == items.end() ? nullptr : &*found;
}

std::string read_text_file(const std::string& path) {
  const FileDescriptor file(path, O_RDONLY | O_NONBLOCK);
  if (file.size() > kMaxFileBytes) {
    throw Error(ErrorKind::Config, "{} is larger than the limit of {}", path, format_bytes(kMaxFileBytes));
  }
  std::string bytes(file.size(), '\0');
  file.read_at(0, bytes);
  bytes = as_utf8(bytes, path);
  if (bytes.contains('\0')) {
    throw Error(ErrorKind::Config, "{} has a NUL byte, so it is not text", path).with_hint("Save it as UTF-8.");
  }
  std::string text;
  for (std::size_t i = bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0; i < bytes.size(); ++i) {
    if (bytes[i] != '\r') {
      text += bytes[i];
    } else if (bytes[i + 1] != '\n') {
      text += '\n';
    }
  }
  return text;
}

Node load_yaml(const std::string& path) { return parse_yaml(read_text_file(path), path); }

Node parse_yaml(std::string text, const std::string& path) {
  const std::vector<std::string> lines = split(text, '\n');
  for (std::size_t i = 0; i < lines.size(); ++i) {
    try {
      refuse_lookalikes(lines[i]);
    } catch (const Error& error) {
      throw error.at(fmt::format("{}:{}", path, i + 1));
    }
    // The parser lets some of these through, under the wrong parent.
    if (lines[i].starts_with('\t') && !trim(lines[i]).empty() && !trim(lines[i]).starts_with('#')) {
      throw tab_error().at(fmt::format("{}:{}", path, i + 1));
    }
  }
  // The parser misses an unclosed quote when the text ends with a line break.
  text += text.ends_with('\n') ? "#" : "\n#";

  std::istringstream stream(text);
  TreeBuilder builder(path, text);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const std::size_t line = std::min<std::size_t>(std::max(error.mark.line, 0) + 1, lines.size());
    throw syntax_error(error, line == 0 ? "" : lines[line - 1]).at(fmt::format("{}:{}", path, line));
  }
  return builder.take_root();
}

}  // namespace floeline::config
