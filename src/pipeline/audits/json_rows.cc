#include "pipeline/audits/json_rows.h"

#include <algorithm>
#include <charconv>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer_builder.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "data/columns/row_text.h"
#include "exec/arrow_status.h"
#include "formats/avro/typed_json.h"
#include "formats/json/json_parser.h"
#include "iceberg/types/value_text.h"

namespace floeline::pipeline {
namespace {

using formats::JsonValue;

template <typename Number>
std::optional<iceberg::Value> floating_value(std::string_view text) {
  Number number = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc() && end == text.end() ? std::optional<iceberg::Value>(double{number}) : std::nullopt;
}

std::optional<iceberg::Value> primitive_value(const iceberg::Type& type, std::string_view text) {
  using enum iceberg::TypeId;
  switch (type.id) {
    case Boolean:
      return text == "true" || text == "false" ? std::optional<iceberg::Value>(text == "true") : std::nullopt;
    case Int:
    case Long:
      return parse_integer(text).transform([](std::int64_t number) { return iceberg::Value(number); });
    case Float:
      return floating_value<float>(text);
    case Double:
      return floating_value<double>(text);
    case Geometry:
    case Geography:
      return iceberg::value_from_text({.id = Binary}, text);
    default:
      return iceberg::value_from_text(type, text);
  }
}

/// Gathers one field's values, and those of the fields within it.
class JsonColumn {
 public:
  explicit JsonColumn(const iceberg::Field& field) : field_(field) {
    for (const iceberg::Field& part :
         field.type.id == iceberg::TypeId::Variant ? data::variant_members() : field.type.fields) {
      parts_.emplace_back(part);
    }
  }

  void add_member_of(const JsonValue* object) { add(formats::find_member(object, field_.name)); }

  exec::Array finish() {
    if (parts_.empty()) {
      return data::array_of(field_.type, values_);
    }
    const auto type = data::to_arrow(field_.type);
    const auto length = std::ssize(is_valid_);
    arrow::TypedBufferBuilder<bool> validity;
    exec::check(validity.Append(is_valid_.data(), length));
    arrow::BufferVector buffers = {exec::unwrap(validity.Finish())};
    arrow::ArrayDataVector children;
    for (JsonColumn& part : parts_) {
      children.push_back(part.finish()->data());
    }
    if (field_.type.id == iceberg::TypeId::Map) {
      children = {arrow::ArrayData::Make(type->field(0)->type(), ends_.back(), {nullptr}, children)};
    }
    if (has_entries()) {
      buffers.push_back(arrow::Buffer::FromVector(ends_));
    }
    return arrow::MakeArray(arrow::ArrayData::Make(type, length, std::move(buffers), std::move(children)));
  }

 private:
  [[nodiscard]] bool has_entries() const {
    return field_.type.id == iceberg::TypeId::List || field_.type.id == iceberg::TypeId::Map;
  }

  [[nodiscard]] Error misfit(std::string_view text) const {
    return {ErrorKind::Corrupt, "{} is no value of column '{}' ({})", printable(text), printable(field_.name),
            iceberg::to_string(field_.type)};
  }

  void add(const JsonValue* value) {
    const bool is_null = value == nullptr || value->kind == JsonValue::Kind::Null;
    if (parts_.empty()) {
      is_null ? void(values_.emplace_back()) : add_text(value->text);
      return;
    }
    const bool is_list = field_.type.id == iceberg::TypeId::List;
    if (!is_null && value->kind != (is_list ? JsonValue::Kind::Array : JsonValue::Kind::Object)) {
      throw misfit(value->text);
    }
    is_valid_.push_back(is_null ? 0 : 1);
    if (!has_entries()) {
      std::ranges::for_each(parts_, [&](JsonColumn& part) { part.add_member_of(value); });
      return;
    }
    std::int32_t end = ends_.back();
    for (const JsonValue* entry = is_null ? nullptr : value->first(); !is_null && entry != value->after();
         entry = entry->after(), ++end) {
      if (!is_list) {
        parts_.front().add_text(entry->key);
      }
      parts_.back().add(entry);
    }
    ends_.push_back(end);
  }

  /// A map's key is text even if it is nested.
  void add_text(std::string_view text) {
    if (!parts_.empty()) {
      formats::JsonParser parser;
      std::string problem;
      const JsonValue* nested = parser.parse(text, problem);
      nested != nullptr ? add(nested) : throw misfit(text);
    } else if (std::optional<iceberg::Value> value = primitive_value(field_.type, text)) {
      values_.push_back(std::move(*value));
    } else {
      throw misfit(text);
    }
  }

  const iceberg::Field& field_;
  std::vector<iceberg::Value> values_;
  std::vector<JsonColumn> parts_;
  std::vector<std::uint8_t> is_valid_;
  std::vector<std::int32_t> ends_ = {0};
};

}  // namespace

exec::Batch rows_from_json(std::span<const std::string> rows, const std::vector<iceberg::Field>& fields) {
  std::vector<JsonColumn> columns(fields.begin(), fields.end());
  formats::JsonParser parser;
  for (const std::string& row : rows) {
    std::string problem;
    const JsonValue* object = parser.parse(row, problem);
    if (object == nullptr) {
      throw Error(ErrorKind::Corrupt, "{}: {}", printable(row), problem);
    }
    std::ranges::for_each(columns, [&](JsonColumn& column) { column.add_member_of(object); });
  }
  std::vector<exec::Array> arrays;
  std::ranges::transform(columns, std::back_inserter(arrays), &JsonColumn::finish);
  return arrow::RecordBatch::Make(data::to_arrow(fields), std::ssize(rows), std::move(arrays));
}

std::vector<std::string> rows_as_json(const exec::RowSource& rows) {
  std::vector<std::string> texts;
  const exec::SchemaPtr schema = rows.schema();
  exec::for_each_batch(rows, [&](const exec::Batch& batch) {
    const exec::Batch named = arrow::RecordBatch::Make(schema, batch->num_rows(), batch->columns());
    for (std::int64_t row = 0; row < named->num_rows(); ++row) {
      data::append_json(texts.emplace_back(), *named, row);
    }
  });
  return texts;
}

}  // namespace floeline::pipeline
