#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace floeline::formats {

/// One value in a flat array, where a container is followed by everything within it.
struct JsonValue {
  enum class Kind : std::uint8_t { Null, Boolean, Number, String, Object, Array };

  Kind kind = Kind::Null;
  /// Its key in the object around it.
  std::string_view key;
  /// A string's content. For the rest, their spelling.
  std::string_view text;
  /// The array's entries that it takes, its own included.
  std::size_t extent = 1;

  /// Children are visited as `for (child = first(); child != after(); child = child->after())`.
  [[nodiscard]] const JsonValue* first() const { return this + 1; }
  [[nodiscard]] const JsonValue* after() const { return this + extent; }
};

class JsonParser {
 public:
  static constexpr int kMaxDepth = 64;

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
