#include "data/index/encoded_keys.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/extension_type.h>

#include "base/hash.h"

namespace floeline::data {
namespace {

constexpr char kWholeTag = 0;
constexpr char kHashedTag = 1;
constexpr std::size_t kHashBytes = 8;

class KeyColumn {
 public:
  KeyColumn(const arrow::Array& column, bool is_last)
      : array_(column.type_id() == arrow::Type::EXTENSION ? *static_cast<const arrow::ExtensionArray&>(column).storage()
                                                          : column),
        width_(array_.type()->byte_width()),
        is_number_(width_ > 0 && array_.type_id() != arrow::Type::FIXED_SIZE_BINARY),
        states_length_(width_ < 0 && !is_last),
        offsets_(width_ < 0 ? array_.data()->GetValues<std::int32_t>(1) : nullptr),
        bytes_(width_ < 0 ? array_.data()->GetValues<char>(2, 0)
                          : array_.data()->GetValues<char>(1, array_.offset() * width_)) {}

  [[nodiscard]] bool is_null(std::int64_t row) const { return has_nulls_ && array_.IsNull(row); }

  [[nodiscard]] std::size_t most_bytes() const {
    const std::int64_t rows = array_.length();
    return width_ < 0 && rows > 0 ? offsets_[rows] - offsets_[0] + rows : rows * width_;
  }

  char* write(std::int64_t row, char* out) const {
    if (width_ < 0) {
      const std::string_view value(bytes_ + offsets_[row], offsets_[row + 1] - offsets_[row]);
      // A length that a byte cannot hold makes a key that is hashed, and such a match is confirmed anyway.
      if (states_length_) {
        *out++ = static_cast<char>(value.size());
      }
      return copy_bytes(value, out);
    }
    const char* value = bytes_ + (row * width_);
    if (is_number_ && width_ == sizeof(std::uint64_t)) {
      return copy_bytes(bytes_of(std::byteswap(load<std::uint64_t>(value))), out);
    }
    return is_number_ ? std::reverse_copy(value, value + width_, out) : std::copy_n(value, width_, out);
  }

 private:
  const arrow::Array& array_;
  /// Negative for text and binary.
  std::int64_t width_;
  bool is_number_;
  bool states_length_;
  bool has_nulls_ = array_.null_count() > 0;
  const std::int32_t* offsets_;
  const char* bytes_;
};

}  // namespace

bool can_be_indexed(const iceberg::Type& type) {
  using enum iceberg::TypeId;
  constexpr std::array kTypes = {Int,         Long,          Decimal, Date, Time,  Timestamp, TimestampTz,
                                 TimestampNs, TimestampTzNs, String,  Uuid, Fixed, Binary};
  return std::ranges::contains(kTypes, type.id);
}

EncodedKeys::EncodedKeys(std::span<const exec::Array> columns) : offsets_(columns.front()->length() + 1) {
  std::vector<KeyColumn> parts;
  std::size_t most_bytes = size();
  for (const exec::Array& column : columns) {
    most_bytes += parts.emplace_back(*column, &column == &columns.back()).most_bytes();
  }
  bytes_.resize_and_overwrite(most_bytes, [&](char* bytes, std::size_t /*size*/) {
    for (std::int64_t row = 0; row < size(); ++row) {
      char* const start = bytes + offsets_[row];
      char* end = start + 1;
      *start = kWholeTag;
      for (const KeyColumn& part : parts) {
        if (part.is_null(row)) {
          has_nulls_ = true;
          end = start;
          break;
        }
        end = part.write(row, end);
      }
      if (std::cmp_greater(end - start, kLongestIndexKey)) {
        const Fingerprint hash = fingerprint({start, end});
        *start = kHashedTag;
        end = copy_bytes(bytes_of(hash).substr(0, kHashBytes), start + 1);
        are_whole_ = false;
      }
      offsets_[row + 1] = end - bytes;
    }
    return offsets_.back();
  });
}

bool EncodedKeys::are_clustered() const {
  // Rows this far apart are compared, since concurrent writers leave neighbours a little out of order.
  constexpr std::int64_t kStride = 256;
  for (std::int64_t row = kStride; row < size(); row += kStride) {
    if ((*this)[row] < (*this)[row - kStride]) {
      return false;
    }
  }
  return true;
}

}  // namespace floeline::data
