// The part of arrow_types.h that deals in values.

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/extension_type.h>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "data/columns/array_parts.h"
#include "data/columns/arrow_types.h"
#include "exec/arrow_status.h"
#include "exec/batch_ops.h"

namespace floeline::data {
namespace {

using iceberg::Field;
using iceberg::Int128;
using iceberg::Type;
using iceberg::TypeId;
using iceberg::Value;

template <typename T>
T fixed_at(const arrow::Array& array, std::int64_t index) {
  return load<T>(array.data()->buffers[1]->data() + (array.offset() + index) * sizeof(T));
}

/// Writes a value that is not NULL into its slot of `width` bytes.
void store_fixed(const Value& value, std::size_t width, std::uint8_t* slot) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    const Int128 wide = *integer;
    std::memcpy(slot, &wide, width);
  } else if (const auto* real = std::get_if<double>(&value)) {
    const auto narrow = static_cast<float>(*real);
    std::memcpy(slot, width == sizeof narrow ? bytes_of(narrow).data() : bytes_of(*real).data(), width);
  } else if (const auto* decimal = std::get_if<Int128>(&value)) {
    std::memcpy(slot, decimal, width);
  } else {
    const auto& bytes = std::get<std::string>(value);
    if (bytes.size() != width) {
      throw Error(ErrorKind::Corrupt, "A value has {} bytes where its type has {}", bytes.size(), width);
    }
    std::memcpy(slot, bytes.data(), width);
  }
}

/// An array whose element i is `values[i * step]`.
exec::Array build(const Type& type, const Value* values, std::int64_t step, std::int64_t length) {
  const ArrowType arrow_type = to_arrow(type);
  std::vector<bool> valid(length);
  std::int64_t null_count = 0;
  for (std::int64_t i = 0; i < length; ++i) {
    valid[i] = !iceberg::is_null(values[i * step]);
    null_count += valid[i] ? 0 : 1;
  }
  if (null_count == length) {
    return exec::unwrap(arrow::MakeArrayOfNull(arrow_type, length));
  }
  ensure(!arrow::is_nested(arrow_type->id()) && type.id != TypeId::Unknown, "a value's type is primitive");

  arrow::BufferVector buffers = {null_count > 0 ? bitmap_of(valid) : nullptr};
  if (type.id == TypeId::Boolean) {
    std::vector<bool> bits(length);
    for (std::int64_t i = 0; i < length; ++i) {
      bits[i] = valid[i] && std::get<bool>(values[i * step]);
    }
    buffers.push_back(bitmap_of(bits));
  } else if (arrow::is_binary_like(arrow_type->id())) {
    std::vector<std::int32_t> offsets(length + 1);
    std::string bytes;
    for (std::int64_t i = 0; i < length; ++i) {
      if (valid[i]) {
        bytes += std::get<std::string>(values[i * step]);
      }
      offsets[i + 1] = checked_offset(std::ssize(bytes));
    }
    buffers.push_back(arrow::Buffer::FromVector(std::move(offsets)));
    buffers.push_back(arrow::Buffer::FromString(std::move(bytes)));
  } else {
    const int width = arrow_type->byte_width();
    buffers.push_back(zeroed_buffer(length * width));
    for (std::int64_t i = 0; i < length; ++i) {
      if (valid[i]) {
        store_fixed(values[i * step], width, buffers[1]->mutable_data() + i * width);
      }
    }
  }
  return arrow::MakeArray(arrow::ArrayData::Make(arrow_type, length, std::move(buffers), null_count));
}

[[noreturn]] void refuse_default(const Type& type) {
  throw Error(ErrorKind::Corrupt, "A column's default is not a value of type {}", iceberg::to_string(type));
}

/// What one value of a nested type adds to its `child`th child.
void add_child_values(const Type& type, std::size_t child, const Json& value, DefaultKind kind, Json& out) {
  const Field& field = type.fields[child];
  if (type.id == TypeId::Struct) {
    const auto& fallback = kind == DefaultKind::Initial ? field.initial_default : field.write_default;
    if (!value.is_null() && !value.is_object()) {
      refuse_default(type);
    }
    const auto given = value.find(std::to_string(field.id));
    out.push_back(given != value.end() ? *given : parse_json(fallback.value_or("null")));
  } else if (!value.is_null()) {
    const bool is_key = type.id == TypeId::Map && child == 0;
    const auto found = value.find(is_key ? "keys" : "values");
    const Json& items = type.id == TypeId::Map && found != value.end() ? *found : value;
    if (!items.is_array() || (is_key && std::ranges::any_of(items, &Json::is_null))) {
      refuse_default(type);
    }
    out.insert(out.end(), items.begin(), items.end());
  }
}

exec::Array array_from_json(const Type& type, const Json& values, DefaultKind kind) {
  if (!type.is_nested()) {
    std::vector<Value> parsed;
    for (const Json& value : values) {
      parsed.push_back(value.is_null() ? Value() : iceberg::value_from_json(type, value));
    }
    return array_of(type, parsed);
  }
  std::vector<bool> valid;
  std::vector<std::int32_t> offsets = {0};
  std::vector<Json> child_values(type.fields.size(), Json::array());
  for (const Json& value : values) {
    valid.push_back(!value.is_null());
    for (std::size_t child = 0; child < type.fields.size(); ++child) {
      add_child_values(type, child, value, kind, child_values[child]);
      if (child_values[child].size() != child_values[0].size()) {
        refuse_default(type);
      }
    }
    offsets.push_back(child_values.empty() ? 0 : checked_offset(std::ssize(child_values[0])));
  }
  std::vector<exec::Array> children;
  for (std::size_t child = 0; child < type.fields.size(); ++child) {
    children.push_back(array_from_json(type.fields[child].type, child_values[child], kind));
  }
  return type.id == TypeId::Struct ? make_struct(to_arrow(type), std::ssize(valid), bitmap_of(valid), children)
                                   : make_repeated(to_arrow(type), std::move(offsets), bitmap_of(valid), children);
}

}  // namespace

Value value_at(const arrow::Array& array, std::int64_t index) {
  if (array.IsNull(index)) {
    return {};
  }
  using enum arrow::Type::type;
  switch (array.type_id()) {
    case BOOL:
      return arrow::bit_util::GetBit(array.data()->buffers[1]->data(), array.offset() + index);
    case INT32:
    case DATE32:
      return std::int64_t{fixed_at<std::int32_t>(array, index)};
    case INT64:
    case TIME64:
    case TIMESTAMP:
      return fixed_at<std::int64_t>(array, index);
    case FLOAT:
      return double{fixed_at<float>(array, index)};
    case DOUBLE:
      return fixed_at<double>(array, index);
    case DECIMAL128:
      return fixed_at<Int128>(array, index);
    case STRING:
    case BINARY:
      return static_cast<const arrow::BinaryArray&>(array).GetString(index);
    case FIXED_SIZE_BINARY:
      return static_cast<const arrow::FixedSizeBinaryArray&>(array).GetString(index);
    case EXTENSION:
      return value_at(*static_cast<const arrow::ExtensionArray&>(array).storage(), index);
    default:
      broken_invariant("a value's type is primitive", std::source_location::current());
  }
}

exec::Array array_of(const Type& type, std::span<const Value> values) {
  return build(type, values.data(), 1, std::ssize(values));
}

exec::Array repeat(const Type& type, const Value& value, std::int64_t length) { return build(type, &value, 0, length); }

exec::Array repeat_default(const Type& type, const std::optional<std::string>& json, std::int64_t length,
                           DefaultKind kind) {
  if (!json) {
    return exec::unwrap(arrow::MakeArrayOfNull(to_arrow(type), length));
  }
  return exec::take(array_from_json(type, Json::array({parse_json(*json)}), kind), std::vector<std::int32_t>(length));
}

exec::Array nested_column(const exec::Array& column, std::span<const Field* const> path) {
  exec::Array values = column;
  for (std::size_t depth = 1; depth < path.size(); ++depth) {
    const Type& parent = path[depth - 1]->type;
    const auto member = std::ranges::find(parent.fields, path[depth]->id, &Field::id);
    ensure(parent.id == TypeId::Struct && member != parent.fields.end(), "the path leads through structs");
    const auto index = static_cast<int>(member - parent.fields.begin());
    const auto& parents = static_cast<const arrow::StructArray&>(*values);
    values = member->type.id == TypeId::Unknown ? parents.field(index) : exec::unwrap(parents.GetFlattenedField(index));
  }
  return values;
}

}  // namespace floeline::data
