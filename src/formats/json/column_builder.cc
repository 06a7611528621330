#include "formats/json/column_builder.h"

#include <algorithm>
#include <cstring>

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>
#include <fmt/format.h>

#include "base/bytes.h"
#include "data/columns/array_parts.h"
#include "data/columns/arrow_types.h"
#include "data/columns/exact_number.h"
#include "exec/arrow_status.h"
#include "formats/text/plain_values.h"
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

/// Names are short, so two overlapping words compare most of them without a call.
[[gnu::always_inline]] inline bool is_same_name(std::string_view left, std::string_view right) {
  const std::size_t size = left.size();
  const auto ends_agree = [&]<typename Word>(Word) {
    const std::size_t last = size - sizeof(Word);
    return load<Word>(left.data()) == load<Word>(right.data()) && load<Word>(&left[last]) == load<Word>(&right[last]);
  };
  if (size != right.size() || size < 4 || size > 16) {
    return left == right;
  }
  return size >= 8 ? ends_agree(std::uint64_t{}) : ends_agree(std::uint32_t{});
}

/// Of the exact size, since the batch may be kept and the builder's own memory serves the next one.
data::Buffer copy_of(const void* bytes, std::size_t size) {
  data::Buffer buffer = exec::unwrap(arrow::AllocateBuffer(static_cast<std::int64_t>(size)));
  std::copy_n(static_cast<const char*>(bytes), size, buffer->mutable_data_as<char>());
  return buffer;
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

[[gnu::noinline]] void ColumnBuilder::grow(std::size_t count) {
  constexpr std::size_t kFirstBytes = 256;
  const std::size_t size = std::max({kFirstBytes, bytes_.size() * 2, used_ + count});
  data::Buffer larger = exec::unwrap(arrow::AllocateBuffer(static_cast<std::int64_t>(size)));
  std::copy_n(bytes_.data(), used_, larger->mutable_data_as<char>());
  storage_ = std::move(larger);
  bytes_ = {storage_->mutable_data_as<char>(), size};
}

[[gnu::always_inline]] inline char* ColumnBuilder::claim(std::size_t count) {
  if (bytes_.size() - used_ < count) [[unlikely]] {
    grow(count);
  }
  return bytes_.data() + std::exchange(used_, used_ + count);
}

void ColumnBuilder::close_value() {
  ++length_;
  if (has_offsets_) {
    const std::int64_t end = children_.empty() ? static_cast<std::int64_t>(used_) : children_[0].length();
    offsets_.push_back(static_cast<std::int32_t>(end));
  }
}

void ColumnBuilder::fill_with_null() {
  nulls_.push_back(length_++);
  if (has_offsets_) {
    offsets_.push_back(offsets_.back());
    return;
  }
  std::fill_n(claim(width_), width_, '\0');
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

[[gnu::flatten]] bool ColumnBuilder::append_plain(std::string_view text) {
  constexpr std::int64_t kMicrosPerDay = 86'400'000'000;
  const auto add = [&](auto value) {
    std::memcpy(claim(sizeof value), &value, sizeof value);
    ++length_;
    return true;
  };
  PlainNumber number;
  std::int64_t micros = 0;
  switch (type().id) {
    case TypeId::String:
      notes_.may_show_more |= is_untyped_;
      std::ranges::copy(text, claim(text.size()));
      offsets_.push_back(static_cast<std::int32_t>(used_));
      ++length_;
      return true;
    case TypeId::Boolean:
      return (text == "true" || text == "false") && add(text.front() == 't');
    case TypeId::Int:
      return number.parse(text) && number.scale == 0 && std::in_range<std::int32_t>(number.digits) &&
             add(static_cast<std::int32_t>(number.digits));
    case TypeId::Long:
      return number.parse(text) && number.scale == 0 && add(number.digits);
    case TypeId::Double:
      return number.parse(text) && add(number.to_double());
    case TypeId::Date:
      return parse_plain_micros(text, Instant::Form::Date, micros) &&
             add(static_cast<std::int32_t>(micros / kMicrosPerDay));
    case TypeId::Timestamp:
      return parse_plain_micros(text, Instant::Form::Local, micros) && add(micros);
    case TypeId::TimestampTz:
      return parse_plain_micros(text, Instant::Form::Zoned, micros) && add(micros);
    default:
      return false;
  }
}

bool ColumnBuilder::append_any(std::string_view text) {
  notes_.may_show_more = true;
  std::string bytes;
  if (!append_value(type(), text, bytes)) {
    return misfit(text);
  }
  std::ranges::copy(bytes, claim(bytes.size()));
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
  if (value.kind == Kind::Null || is_ignored_) {
    return append_null();
  }
  // To inference a JSON string is no number or boolean, however it is spelt.
  const bool is_quoted_type = type().id == TypeId::String || type().id == TypeId::Date ||
                              type().id == TypeId::Timestamp || type().id == TypeId::TimestampTz;
  const bool is_scalar = value.kind != Kind::Object && value.kind != Kind::Array;
  if (is_scalar && (value.kind == Kind::String) == is_quoted_type && append_plain(value.text)) {
    return true;
  }
  return append_other(value);
}

bool ColumnBuilder::append_other(const JsonValue& value) {
  using Kind = JsonValue::Kind;
  notes_.may_show_more |= !type().is_nested();
  if (is_untyped_ && value.is_empty_object()) {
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
    const bool is_next = guess < children_.size() && is_same_name(children_[guess].field_.name, member->key);
    const std::size_t position = is_next ? guess : names_.find(member->key).value_or(children_.size());
    if (position == children_.size()) {
      notes_.problem = {
          .reason = fmt::format("column {}: its type has no member '{}'", printable(path_), printable(member->key)),
          .column = column_};
      return false;
    }
    ColumnBuilder& child = children_[position];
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
    guess = position + 1;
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
  length_ = length;
  nulls_.erase(std::ranges::lower_bound(nulls_, length), nulls_.end());
  if (has_offsets_) {
    offsets_.resize(length + 1);
  }
  if (children_.empty()) {
    used_ = has_offsets_ ? offsets_.back() : length * width_;
  }
  for (ColumnBuilder& child : children_) {
    child.truncate(has_offsets_ ? offsets_.back() : length);
  }
}

data::Buffer ColumnBuilder::validity() const {
  if (nulls_.empty()) {
    return nullptr;
  }
  std::vector<std::uint8_t> bits(arrow::bit_util::BytesForBits(length_), UINT8_MAX);
  for (const std::int64_t row : nulls_) {
    arrow::bit_util::ClearBit(bits.data(), row);
  }
  return arrow::Buffer::FromVector(std::move(bits));
}

exec::Array ColumnBuilder::finish_primitive(data::Buffer validity) {
  if (type().id == TypeId::Unknown || type().id == TypeId::Variant) {
    return data::repeat_default(type(), std::nullopt, length());
  }
  std::vector<data::Buffer> buffers = {std::move(validity)};
  if (has_offsets_) {
    buffers.push_back(copy_of(offsets_.data(), offsets_.size() * sizeof(std::int32_t)));
  }
  if (type().id == TypeId::Boolean) {
    std::vector<std::uint8_t> bits(arrow::bit_util::BytesForBits(length_));
    for (std::size_t row = 0; row < used_; ++row) {
      bits[row / 8] |= bytes_[row] << (row % 8);
    }
    buffers.push_back(arrow::Buffer::FromVector(std::move(bits)));
  } else {
    buffers.push_back(copy_of(bytes_.data(), used_));
  }
  return arrow::MakeArray(arrow::ArrayData::Make(data::to_arrow(type()), length(), std::move(buffers)));
}

exec::Array ColumnBuilder::finish() {
  std::vector<exec::Array> children;
  for (ColumnBuilder& child : children_) {
    children.push_back(child.finish());
  }
  exec::Array array;
  if (type().id == TypeId::Struct) {
    array = data::make_struct(data::to_arrow(type()), length(), validity(), children);
  } else if (type().is_nested()) {
    array = data::make_repeated(data::to_arrow(type()), std::move(offsets_), validity(), children);
  } else {
    array = finish_primitive(validity());
  }
  length_ = 0;
  nulls_.clear();
  used_ = 0;
  offsets_ = {0};
  return array;
}

}  // namespace floeline::formats
