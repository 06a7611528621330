#pragma once

// Builds arrays directly from their buffers, which avoids Arrow's builders and their copies.

#include <arrow/array/array_base.h>

#include "exec/rows.h"

namespace floeline::data {

using ArrowType = std::shared_ptr<arrow::DataType>;
using Buffer = std::shared_ptr<arrow::Buffer>;

Buffer zeroed_buffer(std::int64_t bytes);
Buffer bitmap_of(const std::vector<bool>& bits);

/// The array's validity bits, starting at its first element. Null if it has no NULL.
Buffer validity_of(const arrow::Array& array);

/// The same buffers under a type with the same layout.
exec::Array with_type(const exec::Array& array, ArrowType type);

/// New values of a fixed-width type, NULL where `like` is.
exec::Array make_fixed_width(ArrowType type, const arrow::Array& like, Buffer values);
exec::Array make_struct(ArrowType type, std::int64_t length, Buffer validity, const std::vector<exec::Array>& members);
/// A list from its elements, or a map from its keys and values. There is one more offset than there are rows.
exec::Array make_repeated(ArrowType type, std::vector<std::int32_t> offsets, Buffer validity,
                          const std::vector<exec::Array>& children);

/// A struct's members, a list's elements, or a map's keys and values.
std::vector<exec::Array> children_of(const arrow::Array& array);
/// A struct, list or map with its children replaced by as many values of other types. It copies no values.
exec::Array with_children(const arrow::Array& array, ArrowType type, const std::vector<exec::Array>& children);

/// Narrows an offset to Arrow's 32 bits. Throws Unsupported if it does not fit.
std::int32_t checked_offset(std::int64_t offset);

}  // namespace floeline::data
