#include "data/columns/unavailable.h"

#include <algorithm>
#include <ranges>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/type.h>

#include "data/columns/row_text.h"

namespace floeline::data {
namespace {

/// The placeholder as base64 (bytes in JSON without a schema), as a name-based UUID, and as an hstore.
constexpr std::string_view kPlaceholderBase64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
constexpr std::string_view kPlaceholderUuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
constexpr std::string_view kPlaceholderHstore = R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})";

std::string element_text(const arrow::Array& values, std::int64_t index) {
  std::string text;
  append_text(text, values, index);
  return text;
}

/// A list or a map holds the placeholder as its only item or, if its items are numbers, as one item for each byte.
bool items_are_unavailable(const arrow::Array& items, std::int64_t begin, std::int64_t length) {
  if (length == 1) {
    return is_unavailable(items, begin) ||
           (items.type_id() != arrow::Type::STRUCT && element_text(items, begin) == kPlaceholderUuid);
  }
  return length == std::ssize(kUnavailableText) && items.type_id() != arrow::Type::STRING &&
         std::ranges::all_of(std::views::iota(std::int64_t{0}, length), [&](std::int64_t i) {
           if (items.type_id() == arrow::Type::DATE32) {
             return static_cast<const arrow::Date32Array&>(items).Value(begin + i) == kUnavailableText[i];
           }
           const std::string text = element_text(items, begin + i);
           return text.substr(0, text.find(".0")) == std::to_string(int{kUnavailableText[i]});
         });
}

}  // namespace

bool is_unavailable(const arrow::Array& column, std::int64_t row) {
  switch (column.IsNull(row) ? arrow::Type::NA : column.type_id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY: {
      const std::string_view bytes = static_cast<const arrow::BinaryArray&>(column).GetView(row);
      return bytes == kUnavailableText || bytes == kPlaceholderBase64 || bytes == kPlaceholderHstore;
    }
    case arrow::Type::LIST: {
      const auto& list = static_cast<const arrow::ListArray&>(column);
      return items_are_unavailable(*list.values(), list.value_offset(row), list.value_length(row));
    }
    case arrow::Type::MAP: {
      const auto& map = static_cast<const arrow::MapArray&>(column);
      return items_are_unavailable(*map.keys(), map.value_offset(row), map.value_length(row));
    }
    default:
      return false;
  }
}

bool holds_unavailable(const arrow::Array& column) {
  return std::ranges::any_of(std::views::iota(std::int64_t{0}, column.length()),
                             [&](std::int64_t row) { return is_unavailable(column, row); });
}

bool may_be_toasted(const arrow::Array& column, std::int64_t row) {
  // PostgreSQL moves a row's largest values out until the row is under 2 KB, so a value well below that can be moved.
  constexpr std::int64_t kLeastBytes = 512;
  constexpr int kLeastItemBytes = 4;
  // As for a network address or a range, which are sent as text.
  constexpr int kTextItemBytes = 16;
  switch (column.IsNull(row) ? arrow::Type::NA : column.type_id()) {
    case arrow::Type::BINARY:
      return static_cast<const arrow::BinaryArray&>(column).value_length(row) >= kLeastBytes;
    case arrow::Type::LIST: {
      const auto& list = static_cast<const arrow::ListArray&>(column);
      const int width =
          list.value_type()->id() == arrow::Type::STRING ? kTextItemBytes : list.value_type()->byte_width();
      return std::int64_t{list.value_length(row)} * std::max(width, kLeastItemBytes) >= kLeastBytes;
    }
    default:
      return false;
  }
}

}  // namespace floeline::data
