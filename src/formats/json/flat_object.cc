#include "formats/json/flat_object.h"

#include <bit>

#include "base/json/json_number.h"
#include "formats/text/byte_block.h"

namespace floeline::formats {
namespace {

class FlatScanner {
 public:
  explicit FlatScanner(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  [[nodiscard]] bool at_end() const { return at_ == end_; }

  /// Takes the mark, and the space that many writers put after it.
  bool take(char mark) {
    if (*at_ != mark) {
      return false;
    }
    ++at_;
    at_ += *at_ == ' ' && at_ < end_ ? 1 : 0;
    return true;
  }

  bool string(std::string_view& text) {
    static_assert(sizeof(ByteBlock) <= kFlatObjectPadding);
    if (*at_ != '"') {
      return false;
    }
    for (const char* start = ++at_; at_ < end_; at_ += sizeof(ByteBlock)) {
      const auto block = load<ByteBlock>(at_);
      if (const std::uint64_t marks = bits_of((block == '"') | (block == '\\') | (block < ' ')); marks != 0) {
        at_ += std::countr_zero(marks);
        text = {start, at_};
        return *at_++ == '"';
      }
    }
    return false;
  }

  bool scalar(JsonValue& value) {
    switch (*at_) {
      case '"':
        value.kind = JsonValue::Kind::String;
        return string(value.text);
      case 't':
        value.kind = JsonValue::Kind::Boolean;
        return word("true", value);
      case 'f':
        value.kind = JsonValue::Kind::Boolean;
        return word("false", value);
      case 'n':
        return word("null", value);
      default:
        value.kind = JsonValue::Kind::Number;
        return number(value);
    }
  }

 private:
  bool word(std::string_view expected, JsonValue& value) {
    value.text = {at_, expected.size()};
    return std::string_view(std::exchange(at_, at_ + expected.size()), expected.size()) == expected;
  }

  bool number(JsonValue& value) {
    const char* start = at_;
    const auto is_digit = [](char next) { return next >= '0' && next <= '9'; };
    while (is_digit(*at_)) {
      ++at_;
    }
    const char* digits_end = at_;
    while (is_digit(*at_) || *at_ == '.' || *at_ == '-' || *at_ == '+' || *at_ == 'e' || *at_ == 'E') {
      ++at_;
    }
    value.text = {start, at_};
    return (at_ == digits_end && at_ > start && *start != '0') || is_json_number({start, at_});
  }

  const char* at_;
  const char* end_;
};

}  // namespace

[[gnu::flatten]] bool parse_flat_object(std::string_view text, std::vector<JsonValue>& values) {
  FlatScanner scanner(text);
  if (!scanner.take('{')) {
    return false;
  }
  values.resize(1);
  do {
    JsonValue& member = values.emplace_back();
    if (!scanner.string(member.key) || !scanner.take(':') || !scanner.scalar(member)) {
      return false;
    }
  } while (scanner.take(','));
  values.front() = {.kind = JsonValue::Kind::Object, .text = text, .extent = values.size()};
  return scanner.take('}') && scanner.at_end() && text.ends_with('}');
}

}  // namespace floeline::formats
