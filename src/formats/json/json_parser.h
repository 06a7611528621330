#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace floeline::formats {

/// One value in a flat array, where a container is followed by everything within it.
struct JsonValue {
  enum class Kind : std::uint8_t { Null, Boolean, Number, String, Object, Array };

  Kind kind = Kind::Null;
  /// Its key in the object around it.
  std::string_view key;
  /// A string's content, or any other value's JSON. Empty if `json_store` is set.
  std::string_view text;
  /// How many entries of the array it takes, its own included.
  std::size_t extent = 1;
  /// Set for a container that was not parsed from JSON. Its JSON is seldom needed, so it is written here on demand.
  std::deque<std::string>* json_store = nullptr;

  /// `text`, for such a container too.
  [[nodiscard]] std::string_view full_text() const {
    return json_store == nullptr ? text : json_store->emplace_back(to_json());
  }
  [[nodiscard]] std::string to_json() const;
  /// A key that this object has twice. `scratch` saves an allocation for each call.
  [[nodiscard]] std::optional<std::string_view> repeated_key(std::vector<std::string_view>& scratch) const;

  [[nodiscard]] bool is_empty_object() const { return kind == Kind::Object && extent == 1; }

  /// Children are visited as `for (child = first(); child != after(); child = child->after())`.
  [[nodiscard]] const JsonValue* first() const { return this + 1; }
  [[nodiscard]] const JsonValue* after() const { return this + extent; }
};

class JsonParser {
 public:
  static constexpr int kMaxDepth = 64;
  static constexpr const char* kNotUtf8 = "not valid UTF-8";

  JsonParser();
  ~JsonParser();

  /// An object or an array, valid until the next call. Null, with the reason in `problem`, for bad syntax, a repeated
  /// key or deep nesting.
  const JsonValue* parse(std::string_view text, std::string& problem);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace floeline::formats
