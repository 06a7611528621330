#include "data/columns/array_parts.h"

#include <limits>

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/util/bitmap_ops.h>

#include "exec/arrow_status.h"

namespace floeline::data {
namespace {

arrow::ArrayDataVector data_of(const std::vector<exec::Array>& arrays) {
  arrow::ArrayDataVector data;
  for (const exec::Array& array : arrays) {
    data.push_back(array->data());
  }
  return data;
}

/// The one child of a list or map.
std::shared_ptr<arrow::ArrayData> entries_of(const arrow::DataType& type, const std::vector<exec::Array>& children) {
  if (type.id() == arrow::Type::MAP) {
    return make_struct(type.field(0)->type(), children[0]->length(), nullptr, children)->data();
  }
  return children[0]->data();
}

}  // namespace

Buffer zeroed_buffer(std::int64_t bytes) {
  Buffer buffer = exec::unwrap(arrow::AllocateBuffer(bytes));
  std::memset(buffer->mutable_data(), 0, bytes);
  return buffer;
}

Buffer bitmap_of(const std::vector<bool>& bits) {
  Buffer bitmap = zeroed_buffer(arrow::bit_util::BytesForBits(std::ssize(bits)));
  for (std::int64_t i = 0; i < std::ssize(bits); ++i) {
    arrow::bit_util::SetBitTo(bitmap->mutable_data(), i, bits[i]);
  }
  return bitmap;
}

Buffer validity_of(const arrow::Array& array) {
  if (array.null_count() == 0) {
    return nullptr;
  }
  if (array.offset() == 0) {
    return array.null_bitmap();
  }
  return exec::unwrap(arrow::internal::CopyBitmap(arrow::default_memory_pool(), array.null_bitmap_data(),
                                                  array.offset(), array.length()));
}

exec::Array with_type(const exec::Array& array, ArrowType type) {
  const auto data = array->data()->Copy();
  data->type = std::move(type);
  return arrow::MakeArray(data);
}

exec::Array make_fixed_width(ArrowType type, const arrow::Array& like, Buffer values) {
  return arrow::MakeArray(arrow::ArrayData::Make(std::move(type), like.length(), {validity_of(like), std::move(values)},
                                                 like.null_count()));
}

exec::Array make_struct(ArrowType type, std::int64_t length, Buffer validity, const std::vector<exec::Array>& members) {
  return arrow::MakeArray(arrow::ArrayData::Make(std::move(type), length, {std::move(validity)}, data_of(members)));
}

exec::Array make_repeated(ArrowType type, std::vector<std::int32_t> offsets, Buffer validity,
                          const std::vector<exec::Array>& children) {
  const std::int64_t length = std::ssize(offsets) - 1;
  arrow::ArrayDataVector entries = {entries_of(*type, children)};
  return arrow::MakeArray(arrow::ArrayData::Make(std::move(type), length,
                                                 {std::move(validity), arrow::Buffer::FromVector(std::move(offsets))},
                                                 std::move(entries)));
}

std::vector<exec::Array> children_of(const arrow::Array& array) {
  if (array.type_id() == arrow::Type::STRUCT) {
    return static_cast<const arrow::StructArray&>(array).fields();
  }
  const exec::Array entries = arrow::MakeArray(array.data()->child_data[0]);
  return array.type_id() == arrow::Type::MAP ? children_of(*entries) : std::vector{entries};
}

exec::Array with_children(const arrow::Array& array, ArrowType type, const std::vector<exec::Array>& children) {
  if (type->id() == arrow::Type::STRUCT) {
    return make_struct(std::move(type), array.length(), validity_of(array), children);
  }
  const auto data = array.data()->Copy();
  data->child_data = {entries_of(*type, children)};
  data->type = std::move(type);
  return arrow::MakeArray(data);
}

std::int32_t checked_offset(std::int64_t offset) {
  if (offset > std::numeric_limits<std::int32_t>::max()) {
    throw Error(ErrorKind::Unsupported, "One column of a batch of rows takes more than 2 GB");
  }
  return static_cast<std::int32_t>(offset);
}

}  // namespace floeline::data
