#include "formats/json/json_parser.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <simdjson.h>

#include "base/json/json_number.h"
#include "base/text.h"
#include "data/columns/row_text.h"
#include "formats/json/flat_object.h"
#include "formats/text/text_values.h"

namespace floeline::formats {

namespace ondemand = simdjson::ondemand;
using Kind = JsonValue::Kind;

std::string JsonValue::to_json() const {
  std::string json;
  if (kind == Kind::String) {
    data::append_json_string(json, text);
    return json;
  }
  if (json_store == nullptr) {
    return std::string(text);
  }
  json = kind == Kind::Object ? "{" : "[";
  for (const JsonValue* child = first(); child != after(); child = child->after()) {
    json += child == first() ? "" : ",";
    if (kind == Kind::Object) {
      data::append_json_string(json, child->key);
      json += ':';
    }
    json += child->to_json();
  }
  json += kind == Kind::Object ? '}' : ']';
  return json;
}

std::optional<std::string_view> JsonValue::repeated_key(std::vector<std::string_view>& scratch) const {
  constexpr std::size_t kMostComparedInPairs = 32;
  if (extent <= kMostComparedInPairs) {
    // Keys seldom share a length, a first and a last byte, and a small table tells that without a comparison.
    std::array<bool, 256> seen{};
    for (const JsonValue* member = first(); member != after(); member = member->after()) {
      const std::string_view name = member->key;
      const auto mark =
          static_cast<std::uint8_t>(name.empty() ? 0 : (name.size() * 37) + (name.front() * 11) + name.back());
      for (const JsonValue* other = first(); seen[mark] && other != member; other = other->after()) {
        if (other->key == name) {
          return name;
        }
      }
      seen[mark] = true;
    }
    return std::nullopt;
  }
  scratch.clear();
  for (const JsonValue* member = first(); member != after(); member = member->after()) {
    scratch.push_back(member->key);
  }
  // Comparing lengths first avoids most comparisons of bytes.
  std::ranges::sort(scratch, [](std::string_view left, std::string_view right) {
    return left.size() != right.size() ? left.size() < right.size() : left < right;
  });
  const auto repeated = std::ranges::adjacent_find(scratch);
  return repeated == scratch.end() ? std::nullopt : std::optional(*repeated);
}

/// simdjson's on-demand parser checks only what is visited, so this visits everything. Numbers stay text.
class JsonParser::State {
 public:
  const JsonValue* parse(std::string_view text, std::string& problem) {
    problem_.clear();
    static_assert(simdjson::SIMDJSON_PADDING >= kFlatObjectPadding);
    padded_.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
    if (parse_flat_object({padded_.data(), text.size()}, values_) && simdjson::validate_utf8(text) &&
        !values_.front().repeated_key(keys_)) {
      return values_.data();
    }
    values_.clear();
    first_escape_ = padded_.data() + std::min(text.find('\\'), text.size());
    ondemand::value root;
    if (ok(parser_.iterate(padded_.data(), text.size(), padded_.size()).get(document_)) &&
        ok(document_.get_value().get(root)) && read(root, "", 1) &&
        (document_.at_end() || fail("not valid JSON: text follows the value"))) {
      return values_.data();
    }
    problem = problem_;
    return nullptr;
  }

 private:
  [[gnu::noinline]] bool fail(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }

  bool ok(simdjson::error_code error) { return error == simdjson::SUCCESS || fail(error); }

  [[gnu::noinline]] bool fail(simdjson::error_code error) {
    switch (error) {
      case simdjson::MEMALLOC:
        throw std::bad_alloc();
      case simdjson::UTF8_ERROR:
        return fail(kNotUtf8);
      case simdjson::SCALAR_DOCUMENT_AS_VALUE:
        return fail("not a JSON object");
      case simdjson::UNCLOSED_STRING:
        return fail("not valid JSON: a string is never closed");
      case simdjson::UNESCAPED_CHARS:
      case simdjson::STRING_ERROR:
        return fail("not valid JSON: a string holds a control character or a wrong escape");
      default:
        return fail("not valid JSON: a comma, colon, quote or bracket is missing or out of place");
    }
  }

  /// A token runs up to the next one.
  static std::string_view without_spaces(std::string_view token) {
    while (!token.empty() &&
           (token.back() == ' ' || token.back() == '\n' || token.back() == '\r' || token.back() == '\t')) {
      token.remove_suffix(1);
    }
    return token;
  }

  /// A string before the first backslash needs no copy.
  [[nodiscard]] bool has_no_escape(std::string_view text) const { return text.data() + text.size() <= first_escape_; }

  /// Values are passed as copies, so that they stay in registers.
  [[gnu::always_inline]] bool read(ondemand::value value, std::string_view key, int depth) {
    const std::string_view token = without_spaces(value.raw_json_token());
    JsonValue& entry = values_.emplace_back();
    entry.key = key;
    if (token.starts_with('"')) {
      entry.kind = Kind::String;
      if (!has_no_escape(token)) {
        return read_escaped(value, entry);
      }
      entry.text = {token.data() + 1, token.size() - 2};
      // Unless it is taken, the parser would pass over it and a colon after it, as if it were a key.
      return ok(value.get_raw_json_string().error());
    }
    return token.starts_with('{') || token.starts_with('[') ? read_container(value, token, depth)
                                                            : read_word(token, entry);
  }

  [[gnu::noinline]] bool read_container(ondemand::value value, std::string_view token, int depth) {
    const std::size_t index = values_.size() - 1;
    const std::string_view key = values_.back().key;
    if (depth > kMaxDepth) {
      return fail(fmt::format("values are nested more than {} deep", kMaxDepth));
    }
    const bool is_object = token.starts_with('{');
    if (!(is_object ? read_object(value, depth) : read_array(value, depth))) {
      return false;
    }
    const char* end = nullptr;
    if (document_.current_location().get(end) != simdjson::SUCCESS) {
      end = padded_.data() + padded_.size();
    }
    values_[index] = {is_object ? Kind::Object : Kind::Array, key, without_spaces({token.data(), end}),
                      values_.size() - index};
    const auto repeated = is_object ? values_[index].repeated_key(keys_) : std::nullopt;
    return !repeated || fail(fmt::format("the key '{}' appears twice", printable(*repeated)));
  }

  [[gnu::noinline]] bool read_escaped(ondemand::value value, JsonValue& entry) {
    return ok(value.get_string().get(entry.text));
  }

  bool read_word(std::string_view word, JsonValue& value) {
    value.text = word;
    if (is_json_number(word)) {
      value.kind = Kind::Number;
    } else if (word == "true" || word == "false") {
      value.kind = Kind::Boolean;
    } else if (word != "null") {
      return refuse_word(word);
    }
    return true;
  }

  [[gnu::noinline]] bool refuse_word(std::string_view word) {
    return fail(fmt::format("not valid JSON: '{}' is not a value", printable(word)));
  }

  [[gnu::flatten]] bool read_object(ondemand::value& value, int depth) {
    ondemand::object object;
    if (!ok(value.get_object().get(object))) {
      return false;
    }
    for (auto entry : object) {
      if (!ok(entry.error())) {
        return false;
      }
      ondemand::field& field = entry.value_unsafe();
      std::string_view key = field.escaped_key();
      if ((!has_no_escape(key) && !ok(field.unescaped_key().get(key))) || !read(field.value(), key, depth + 1)) {
        return false;
      }
    }
    return true;
  }

  bool read_array(ondemand::value& value, int depth) {
    ondemand::array array;
    if (!ok(value.get_array().get(array))) {
      return false;
    }
    for (auto entry : array) {
      ondemand::value element;
      if (!ok(std::move(entry).get(element)) || !read(element, "", depth + 1)) {
        return false;
      }
    }
    return true;
  }

  ondemand::parser parser_;
  ondemand::document document_;
  std::string padded_;
  const char* first_escape_ = nullptr;
  std::vector<JsonValue> values_;
  std::vector<std::string_view> keys_;
  std::string problem_;
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}
JsonParser::~JsonParser() = default;

const JsonValue* JsonParser::parse(std::string_view text, std::string& problem) { return state_->parse(text, problem); }

}  // namespace floeline::formats
