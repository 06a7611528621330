#include "formats/json/json_parser.h"

#include <algorithm>

#include <fmt/format.h>
#include <simdjson.h>

#include "base/json/json_number.h"
#include "base/text.h"
#include "data/columns/row_text.h"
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
    values_.clear();
    padded_.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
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
  bool fail(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }

  bool ok(simdjson::error_code error) {
    switch (error) {
      case simdjson::SUCCESS:
        return true;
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

  bool read(ondemand::value& value, std::string_view key, int depth) {
    const std::size_t index = values_.size();
    const std::string_view token = value.raw_json_token();
    values_.push_back({.key = key});
    if (token.starts_with('"')) {
      values_.back().kind = Kind::String;
      return ok(value.get_string().get(values_.back().text));
    }
    if (!token.starts_with('{') && !token.starts_with('[')) {
      return read_word(trim(token), values_.back());
    }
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
    values_[index] = {is_object ? Kind::Object : Kind::Array, key, trim({token.data(), end}), values_.size() - index};
    const auto repeated = is_object ? values_[index].repeated_key(keys_) : std::nullopt;
    return !repeated || fail(fmt::format("the key '{}' appears twice", printable(*repeated)));
  }

  bool read_word(std::string_view word, JsonValue& value) {
    value.text = word;
    if (is_json_number(word)) {
      value.kind = Kind::Number;
    } else if (word == "true" || word == "false") {
      value.kind = Kind::Boolean;
    } else if (word != "null") {
      return fail(fmt::format("not valid JSON: '{}' is not a value", printable(word)));
    }
    return true;
  }

  bool read_object(ondemand::value& value, int depth) {
    ondemand::object object;
    if (!ok(value.get_object().get(object))) {
      return false;
    }
    for (auto entry : object) {
      ondemand::field field;
      std::string_view key;
      if (!ok(std::move(entry).get(field)) || !ok(field.unescaped_key().get(key)) ||
          !read(field.value(), key, depth + 1)) {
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
  std::vector<JsonValue> values_;
  std::vector<std::string_view> keys_;
  std::string problem_;
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}
JsonParser::~JsonParser() = default;

const JsonValue* JsonParser::parse(std::string_view text, std::string& problem) { return state_->parse(text, problem); }

}  // namespace floeline::formats
