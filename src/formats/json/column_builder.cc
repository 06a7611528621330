#include "formats/json/column_builder.h"

#include <algorithm>

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <fmt/format.h>

#include "data/columns/array_parts.h"
#include "data/columns/arrow_types.h"
#include "data/columns/exact_number.h"
#include "formats/text/text_values.h"

namespace floeline::formats {
namespace {

using iceberg::TypeId;

std::size_t width_of(const iceberg::Type& type) {
  switch (type.id) {
    case TypeId::Boolean:
      return 1;
    case TypeId::Int:
    case TypeId::Float:
    case TypeId::Date:
      return 4;
    case TypeId::Long:
    case TypeId::Double:
    case TypeId::Time:
    case TypeId::Timestamp:
    case TypeId::TimestampTz:
    case TypeId::TimestampNs:
    case TypeId::TimestampTzNs:
      return 8;
    case TypeId::Decimal:
    case TypeId::Uuid:
      return 16;
    case TypeId::Fixed:
      return type.length;
    default:
      return 0;
  }
}

}  // namespace

ColumnBuilder::ColumnBuilder(const iceberg::Field& field, RowNotes& notes, const ColumnBuilder* parent)
    : field_(field),
      notes_(notes),
      path_(parent == nullptr || parent->path_.empty() ? field.name : parent->path_ + "." + field.name),
      column_(parent == nullptr || parent->path_.empty() ? field.name : parent->column_),
      width_(width_of(field.type)),
      has_offsets_(width_ == 0 && field.type.id != TypeId::Struct),
      watches_for_padding_(is_numeric(field.type)),
      is_untyped_(field.type.id == TypeId::String && std::ranges::binary_search(notes.untyped_places, path_)),
      is_ignored_(path_ == column_ && std::ranges::binary_search(notes.ignored_columns, path_)) {
  for (const iceberg::Field& child : field.type.fields) {
    children_.emplace_back(child, notes, this);
    names_.add(child.name);
  }
}

bool ColumnBuilder::misfit(std::string_view text) {
  notes_.problem = {.reason = fmt::format("column {}: '{}' does not fit {}", printable(path_), printable(text),
                                          printable(iceberg::to_string(type()))),
                    .column = column_};
  return false;
}

void ColumnBuilder::close_value() {
  valid_.push_back(true);
  if (has_offsets_) {
    const std::int64_t end = children_.empty() ? std::ssize(bytes_) : children_[0].length();
    offsets_.push_back(static_cast<std::int32_t>(end));
  }
}

void ColumnBuilder::fill_with_null() {
  has_nulls_ = true;
  valid_.push_back(false);
  if (has_offsets_) {
    offsets_.push_back(offsets_.back());
    return;
  }
  bytes_.append(width_, '\0');
  for (ColumnBuilder& child : children_) {
    child.fill_with_null();
  }
}

bool ColumnBuilder::append_null() {
  if (field_.required) {
    notes_.problem = {.reason = fmt::format("column {}: NULL is not allowed", printable(path_))};
    return false;
  }
  fill_with_null();
  return true;
}

bool ColumnBuilder::append_text(std::string_view text) {
  if (!append_value(type(), text, bytes_)) {
    return misfit(text);
  }
  if (watches_for_padding_ && data::has_leading_zeros(text)) {
    if (std::ranges::contains(notes_.unpadded_columns, path_)) {
      notes_.problem = {.reason = fmt::format("column {}: '{}' would lose its leading zeros in a numeric identifier",
                                              printable(path_), printable(text)),
                        .column = column_};
      return false;
    }
    watches_for_padding_ = false;
    notes_.padded_numbers.push_back({.column = column_, .path = path_, .text = std::string(text)});
  }
  close_value();
  return true;
}

bool ColumnBuilder::append_folder_value(std::optional<std::string_view> text) {
  if (!text || is_ignored_) {
    return append_null();
  }
  if (is_utf8(*text) ? append_text(*text) : misfit(*text)) {
    return true;
  }
  notes_.problem.reason += "; it comes from the name of a folder";
  return false;
}

bool ColumnBuilder::append(const JsonValue& value) {
  using Kind = JsonValue::Kind;
  if (value.kind == Kind::Null || is_ignored_ || (is_untyped_ && value.is_empty_object())) {
    return append_null();
  }
  if (!type().is_nested()) {
    // A binary column would take the digits of a number for hexadecimal.
    const bool takes_numbers = type().id == TypeId::String || type().id == TypeId::Boolean || is_numeric(type());
    return value.kind == Kind::Number && !takes_numbers ? misfit(value.text) : append_text(value.full_text());
  }
  if (value.kind != (type().id == TypeId::List ? Kind::Array : Kind::Object)) {
    return misfit(value.full_text());
  }
  return type().id == TypeId::Struct ? append_members(value) : append_items(value);
}

bool ColumnBuilder::append_members(const JsonValue& object) {
  std::size_t guess = 0;
  for (const JsonValue* member = object.first(); member != object.after(); member = member->after()) {
    const auto position = names_.find(member->key, guess);
    if (!position) {
      notes_.problem = {
          .reason = fmt::format("column {}: its type has no member '{}'", printable(path_), printable(member->key)),
          .column = column_};
      return false;
    }
    ColumnBuilder& child = children_[*position];
    if (child.length() > length()) {
      if (child.is_ignored_) {
        continue;
      }
      notes_.problem = {.reason = fmt::format("column {}: two keys differ only in case", printable(child.path_))};
      return false;
    }
    if (!child.append(*member)) {
      return false;
    }
    guess = *position + 1;
  }
  for (ColumnBuilder& child : children_) {
    if (child.length() == length() && !child.append_folder_value(child.stand_in_)) {
      return false;
    }
  }
  close_value();
  return true;
}

bool ColumnBuilder::append_items(const JsonValue& container) {
  for (const JsonValue* item = container.first(); item != container.after(); item = item->after()) {
    if ((type().id == TypeId::Map && !children_.front().append_text(item->key)) || !children_.back().append(*item)) {
      return false;
    }
  }
  close_value();
  return true;
}

void ColumnBuilder::truncate(std::int64_t length) {
  valid_.resize(length);
  if (has_offsets_) {
    offsets_.resize(length + 1);
  }
  if (children_.empty()) {
    bytes_.resize(has_offsets_ ? offsets_.back() : length * width_);
  }
  for (ColumnBuilder& child : children_) {
    child.truncate(has_offsets_ ? offsets_.back() : length);
  }
}

exec::Array ColumnBuilder::finish_primitive(data::Buffer validity) {
  if (type().id == TypeId::Unknown || type().id == TypeId::Variant) {
    return data::repeat_default(type(), std::nullopt, length());
  }
  std::vector<data::Buffer> buffers = {std::move(validity)};
  if (has_offsets_) {
    buffers.push_back(arrow::Buffer::FromVector(std::move(offsets_)));
  }
  if (type().id == TypeId::Boolean) {
    buffers.push_back(data::bitmap_of({bytes_.begin(), bytes_.end()}));
  } else {
    // A copy of the exact size, since the batch may be kept and `bytes_` serves the next one.
    buffers.push_back(arrow::Buffer::FromString(bytes_));
  }
  return arrow::MakeArray(arrow::ArrayData::Make(data::to_arrow(type()), length(), std::move(buffers)));
}

exec::Array ColumnBuilder::finish() {
  data::Buffer validity = has_nulls_ ? data::bitmap_of(valid_) : nullptr;
  std::vector<exec::Array> children;
  for (ColumnBuilder& child : children_) {
    children.push_back(child.finish());
  }
  exec::Array array;
  if (type().id == TypeId::Struct) {
    array = data::make_struct(data::to_arrow(type()), length(), std::move(validity), children);
  } else if (type().is_nested()) {
    array = data::make_repeated(data::to_arrow(type()), std::move(offsets_), std::move(validity), children);
  } else {
    array = finish_primitive(std::move(validity));
  }
  valid_.clear();
  has_nulls_ = false;
  bytes_.clear();
  offsets_ = {0};
  return array;
}

}  // namespace floeline::formats
