#include "exec/encoded_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/extension_type.h>

#include "base/error.h"

namespace floeline::exec {
namespace {

/// Encoded rows, end to end. Each value records its own length, so a sequence of rows is unambiguous too.
struct Packed {
  std::string bytes;
  std::vector<std::int32_t> offsets;
};

Packed pack(std::span<const Array> columns, std::int64_t rows);

const arrow::Array& storage_of(const arrow::Array& array) {
  return array.type_id() == arrow::Type::EXTENSION ? *static_cast<const arrow::ExtensionArray&>(array).storage()
                                                   : array;
}

/// Any column as either fixed-width values or byte ranges. Nested values are packed first.
class FlatColumn {
 public:
  explicit FlatColumn(const arrow::Array& column) : array_(storage_of(column)) {
    switch (array_.type_id()) {
      case arrow::Type::NA:
      case arrow::Type::BOOL:
        flatten_booleans();
        break;
      case arrow::Type::STRING:
      case arrow::Type::BINARY:
        offsets = array_.data()->GetValues<std::int32_t>(1);
        bytes = array_.data()->GetValues<char>(2, 0);
        break;
      case arrow::Type::STRUCT:
        own(pack(static_cast<const arrow::StructArray&>(array_).fields(), array_.length()));
        break;
      case arrow::Type::LIST:
      case arrow::Type::MAP:
        flatten_lists();
        break;
      default:
        width = array_.type()->byte_width();
        ensure(width >= 0, "rows have the Arrow types that stand for Iceberg's");
        bytes = array_.data()->GetValues<char>(1, array_.offset() * width);
    }
  }
  FlatColumn(const FlatColumn&) = delete;
  FlatColumn& operator=(const FlatColumn&) = delete;

  [[nodiscard]] bool is_null(std::int64_t row) const { return has_nulls_ && array_.IsNull(row); }
  [[nodiscard]] std::string_view value(std::int64_t row) const {
    return offsets == nullptr ? std::string_view(bytes + (row * width), width)
                              : std::string_view(bytes + offsets[row], offsets[row + 1] - offsets[row]);
  }

  const char* bytes = nullptr;
  const std::int32_t* offsets = nullptr;
  std::int64_t width = 0;

 private:
  void own(Packed packed) {
    own_ = std::move(packed);
    bytes = own_.bytes.data();
    offsets = own_.offsets.data();
  }

  void flatten_booleans() {
    own_.bytes.resize(array_.length());
    for (std::int64_t row = 0; row < array_.length(); ++row) {
      own_.bytes[row] = !is_null(row) && static_cast<const arrow::BooleanArray&>(array_).Value(row) ? 1 : 0;
    }
    bytes = own_.bytes.data();
    width = 1;
  }

  void flatten_lists() {
    const auto& lists = static_cast<const arrow::ListArray&>(array_);
    const std::int32_t first = lists.length() == 0 ? 0 : lists.value_offset(0);
    const std::int32_t end = lists.length() == 0 ? 0 : lists.value_offset(lists.length());
    const Array elements = lists.values()->Slice(first, end - first);
    Packed packed = pack({&elements, 1}, elements->length());
    std::vector<std::int32_t> list_offsets = {0};
    for (std::int64_t row = 1; row <= lists.length(); ++row) {
      list_offsets.push_back(packed.offsets[lists.value_offset(row) - first]);
    }
    own({.bytes = std::move(packed.bytes), .offsets = std::move(list_offsets)});
  }

  const arrow::Array& array_;
  bool has_nulls_ = array_.null_count() > 0;
  Packed own_;
};

/// Writes a presence byte and, unless NULL, the value at each row's cursor. A constant width copies inline.
template <int kWidth>
[[gnu::flatten]] void write_column(const FlatColumn& column, std::span<std::int64_t> cursors, char* out) {
  for (std::int64_t row = 0; row < std::ssize(cursors); ++row) {
    char* next = out + cursors[row];
    const bool present = !column.is_null(row);
    *next++ = present ? 1 : 0;
    if (present) {
      const std::string_view value = column.value(row);
      const std::size_t size = kWidth > 0 ? kWidth : value.size();
      if (kWidth == 0 && column.offsets != nullptr) {
        next = copy_bytes(bytes_of(static_cast<std::uint32_t>(size)), next);
      }
      next = copy_bytes({value.data(), size}, next);
    }
    cursors[row] = next - out;
  }
}

Packed pack(std::span<const Array> columns, std::int64_t rows) {
  std::vector<std::unique_ptr<FlatColumn>> flat;
  std::vector<std::int64_t> cursors(rows, std::ssize(columns));
  for (const Array& array : columns) {
    const FlatColumn& column = *flat.emplace_back(std::make_unique<FlatColumn>(*array));
    const std::int64_t length_bytes = column.offsets == nullptr ? 0 : sizeof(std::uint32_t);
    for (std::int64_t row = 0; row < rows; ++row) {
      cursors[row] += column.is_null(row) ? 0 : length_bytes + std::ssize(column.value(row));
    }
  }
  Packed packed{.offsets = std::vector<std::int32_t>(rows + 1)};
  std::int64_t total = 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    total += std::exchange(cursors[row], total);
    packed.offsets[row + 1] = static_cast<std::int32_t>(total);
  }
  if (total > std::numeric_limits<std::int32_t>::max()) {
    throw Error(ErrorKind::Unsupported, "A batch of {} rows holds more than 2 GB, which is too much to compare", rows);
  }
  packed.bytes.resize(total);
  for (const auto& column : flat) {
    const auto write = column->width == 8 ? write_column<8> : column->width == 4 ? write_column<4> : write_column<0>;
    write(*column, cursors, packed.bytes.data());
  }
  return packed;
}

// Encodes NULL in a single-column key. It is longer than any number and is not UTF-8, so it equals no value.
constexpr std::string_view kLoneNull = "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF";

bool can_stand_alone(const arrow::Array& column) {
  const arrow::DataType& type = *storage_of(column).type();
  return type.id() == arrow::Type::STRING || (type.byte_width() > 0 && type.byte_width() < std::ssize(kLoneNull));
}

}  // namespace

EncodedRows::EncodedRows(std::vector<Array> columns) : columns_(std::move(columns)), size_(columns_.at(0)->length()) {
  if (columns_.size() > 1 || !can_stand_alone(*columns_[0])) {
    Packed packed = pack(columns_, size_);
    own_bytes_ = std::move(packed.bytes);
    own_offsets_ = std::move(packed.offsets);
  } else if (const FlatColumn column(*columns_[0]); columns_[0]->null_count() == 0) {
    bytes_ = column.bytes;
    offsets_ = column.offsets;
    width_ = column.width;
    return;
  } else {
    own_offsets_.push_back(0);
    for (std::int64_t row = 0; row < size_; ++row) {
      own_bytes_ += column.is_null(row) ? kLoneNull : column.value(row);
      own_offsets_.push_back(static_cast<std::int32_t>(own_bytes_.size()));
    }
  }
  bytes_ = own_bytes_.data();
  offsets_ = own_offsets_.data();
}

std::vector<std::uint64_t> EncodedRows::hashes() const {
  std::vector<std::uint64_t> hashes(size_);
  for (std::int64_t row = 0; row < size_; ++row) {
    hashes[row] = hash_key((*this)[row]);
  }
  return hashes;
}

std::vector<Fingerprint> row_fingerprints(const std::vector<Array>& columns, std::uint64_t seed) {
  // Packing visits each row once per column, so rows are encoded in pieces small enough to stay in the CPU cache.
  constexpr std::int64_t kPieceRows = 2048;
  const std::int64_t rows = columns.at(0)->length();
  std::vector<Fingerprint> fingerprints;
  fingerprints.reserve(rows);
  for (std::int64_t start = 0; start < rows; start += kPieceRows) {
    std::vector<Array> pieces;
    for (const Array& column : columns) {
      pieces.push_back(column->Slice(start, kPieceRows));
    }
    const EncodedRows piece(std::move(pieces));
    for (std::int64_t row = 0; row < piece.size(); ++row) {
      fingerprints.push_back(fingerprint(piece[row], seed));
    }
  }
  return fingerprints;
}

void append_sortable(std::string& out, const arrow::Array& column, std::int64_t row) {
  if (column.IsNull(row)) {
    return;
  }
  out += '\1';
  if (column.type_id() == arrow::Type::BOOL) {
    out += static_cast<const arrow::BooleanArray&>(column).Value(row) ? '\1' : '\0';
    return;
  }
  const FlatColumn flat(column);
  const std::string_view value = flat.value(row);
  switch (storage_of(column).type_id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
    case arrow::Type::FIXED_SIZE_BINARY:
      out += value;
      break;
    case arrow::Type::FLOAT:
    case arrow::Type::DOUBLE: {
      // Adding zero turns -0.0 into 0.0, and NaN goes last, as in SQL.
      const double number = (value.size() == 4 ? load<float>(value.data()) : load<double>(value.data())) + 0.0;
      const auto bits = std::bit_cast<std::uint64_t>(number);
      out += bytes_of(std::byteswap(std::isnan(number) ? UINT64_MAX : number < 0 ? ~bits : bits | (1ULL << 63)));
      break;
    }
    default:
      // A signed little-endian integer of any width: most significant byte first, with the sign flipped.
      out += static_cast<char>(value.back() ^ 0x80);
      out.append(value.rbegin() + 1, value.rend());
  }
}

}  // namespace floeline::exec
