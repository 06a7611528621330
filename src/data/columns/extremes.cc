#include "data/columns/extremes.h"

#include <algorithm>
#include <cmath>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/extension_type.h>

#include "base/bytes.h"
#include "iceberg/types/value.h"

namespace floeline::data {
namespace {

/// A byte string with its first eight bytes as a number, which settles most comparisons without calling memcmp.
struct HeadedBytes {
  HeadedBytes() = default;
  explicit HeadedBytes(std::string_view all) : bytes(all) {
    const std::size_t size = all.size();
    if (size >= 8) {
      head = load<std::uint64_t>(all.data());
    } else if (size >= 4) {
      head = load<std::uint32_t>(all.data()) | (std::uint64_t{load<std::uint32_t>(&all[size - 4])} << (8 * (size - 4)));
    } else {
      for (std::size_t i = 0; i < size; ++i) {
        head |= std::uint64_t{static_cast<unsigned char>(all[i])} << (8 * i);
      }
    }
    head = std::byteswap(head);
  }

  bool operator<(const HeadedBytes& other) const {
    if (head != other.head) [[likely]] {
      return head < other.head;
    }
    return std::min(bytes.size(), other.bytes.size()) <= 8 ? bytes.size() < other.bytes.size() : bytes < other.bytes;
  }

  std::string_view bytes;
  std::uint64_t head = 0;
};

template <typename T>
bool is_before(const T& left, const T& right) {
  if constexpr (std::is_floating_point_v<T>) {
    return left < right || (left == right && std::signbit(left) && !std::signbit(right));
  } else {
    return left < right;
  }
}

template <typename Get>
[[gnu::flatten]] Extremes find_extremes(const arrow::Array& array, const Get& get) {
  using T = decltype(get(0));
  const std::uint8_t* validity = array.null_count() > 0 ? array.null_bitmap_data() : nullptr;
  const std::int64_t offset = array.offset();
  const std::int64_t length = array.length();
  Extremes found;
  T least{};
  T greatest{};
  for (std::int64_t i = 0; i < length; ++i) {
    if (validity != nullptr && !arrow::bit_util::GetBit(validity, offset + i)) {
      continue;
    }
    const T value = get(i);
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(value)) {
        ++found.nan_count;
        continue;
      }
    }
    if (found.least < 0) [[unlikely]] {
      least = greatest = value;
      found.least = found.greatest = i;
    } else if (is_before(value, least)) [[unlikely]] {
      least = value;
      found.least = i;
    } else if (is_before(greatest, value)) [[unlikely]] {
      greatest = value;
      found.greatest = i;
    }
  }
  return found;
}

template <typename T>
Extremes extremes_of_numbers(const arrow::Array& array) {
  const std::uint8_t* slots = array.data()->buffers[1]->data() + array.offset() * sizeof(T);
  return find_extremes(array, [slots](std::int64_t i) { return load<T>(slots + i * sizeof(T)); });
}

template <typename ArrayType, typename Compared>
Extremes extremes_of_views(const arrow::Array& array) {
  return find_extremes(array,
                       [&array](std::int64_t i) { return Compared(static_cast<const ArrayType&>(array).GetView(i)); });
}

}  // namespace

Extremes extremes_of(const arrow::Array& array) {
  using enum arrow::Type::type;
  switch (array.type_id()) {
    case BOOL:
      return extremes_of_views<arrow::BooleanArray, bool>(array);
    case INT32:
    case DATE32:
      return extremes_of_numbers<std::int32_t>(array);
    case INT64:
    case TIME64:
    case TIMESTAMP:
      return extremes_of_numbers<std::int64_t>(array);
    case FLOAT:
      return extremes_of_numbers<float>(array);
    case DOUBLE:
      return extremes_of_numbers<double>(array);
    case DECIMAL128:
      return extremes_of_numbers<iceberg::Int128>(array);
    case STRING:
    case BINARY:
      return extremes_of_views<arrow::BinaryArray, HeadedBytes>(array);
    case FIXED_SIZE_BINARY:
      return extremes_of_views<arrow::FixedSizeBinaryArray, HeadedBytes>(array);
    case EXTENSION:
      return extremes_of(*static_cast<const arrow::ExtensionArray&>(array).storage());
    default:
      return {};
  }
}

}  // namespace floeline::data
