#include "sql/duckdb/vector_writer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include <arrow/array/data.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/bitmap_ops.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"

namespace floeline::sql {
namespace {

using arrow::Type;

/// Rows of an array. `first` counts from the start of its buffers, so it includes the array's own offset.
struct Rows {
  const arrow::ArrayData& array;
  std::int64_t first;
  std::int64_t count;

  template <typename T>
  [[nodiscard]] const T* values() const {
    return array.GetValues<T>(1, first);
  }
  [[nodiscard]] const char* bytes(int buffer) const { return array.GetValues<char>(buffer, 0); }
};

bool is_uuid(const arrow::DataType& type) {
  return type.id() == Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.uuid";
}

const arrow::DataType& storage_of(const arrow::DataType& type) {
  return type.id() == Type::EXTENSION ? *static_cast<const arrow::ExtensionType&>(type).storage_type() : type;
}

[[noreturn]] void refuse(const arrow::DataType& type) {
  throw Error(ErrorKind::Unsupported, "SQL cannot read values of type {}", printable(type.ToString()));
}

duckdb_type timestamp_id(const arrow::TimestampType& type) {
  if (type.unit() == arrow::TimeUnit::MICRO) {
    return type.timezone().empty() ? DUCKDB_TYPE_TIMESTAMP : DUCKDB_TYPE_TIMESTAMP_TZ;
  }
  if (type.unit() == arrow::TimeUnit::NANO) {
    return DUCKDB_TYPE_TIMESTAMP_NS;
  }
  return type.unit() == arrow::TimeUnit::MILLI ? DUCKDB_TYPE_TIMESTAMP_MS : DUCKDB_TYPE_TIMESTAMP_S;
}

duckdb_type primitive_id(const arrow::DataType& type) {
  static constexpr auto kIds = std::to_array<std::pair<Type::type, duckdb_type>>({
      {Type::NA, DUCKDB_TYPE_SQLNULL},
      {Type::BOOL, DUCKDB_TYPE_BOOLEAN},
      {Type::INT8, DUCKDB_TYPE_TINYINT},
      {Type::INT16, DUCKDB_TYPE_SMALLINT},
      {Type::INT32, DUCKDB_TYPE_INTEGER},
      {Type::INT64, DUCKDB_TYPE_BIGINT},
      {Type::UINT8, DUCKDB_TYPE_UTINYINT},
      {Type::UINT16, DUCKDB_TYPE_USMALLINT},
      {Type::UINT32, DUCKDB_TYPE_UINTEGER},
      {Type::UINT64, DUCKDB_TYPE_UBIGINT},
      {Type::FLOAT, DUCKDB_TYPE_FLOAT},
      {Type::DOUBLE, DUCKDB_TYPE_DOUBLE},
      {Type::DATE32, DUCKDB_TYPE_DATE},
      {Type::INTERVAL_MONTH_DAY_NANO, DUCKDB_TYPE_INTERVAL},
      {Type::STRING, DUCKDB_TYPE_VARCHAR},
      {Type::LARGE_STRING, DUCKDB_TYPE_VARCHAR},
      {Type::BINARY, DUCKDB_TYPE_BLOB},
      {Type::LARGE_BINARY, DUCKDB_TYPE_BLOB},
      {Type::FIXED_SIZE_BINARY, DUCKDB_TYPE_BLOB},
  });
  for (const auto& [arrow_id, duckdb_id] : kIds) {
    if (arrow_id == type.id()) {
      return duckdb_id;
    }
  }
  if (type.id() == Type::TIME64) {
    const bool micros = static_cast<const arrow::Time64Type&>(type).unit() == arrow::TimeUnit::MICRO;
    return micros ? DUCKDB_TYPE_TIME : DUCKDB_TYPE_TIME_NS;
  }
  if (type.id() != Type::TIMESTAMP) {
    refuse(type);
  }
  return timestamp_id(static_cast<const arrow::TimestampType&>(type));
}

LogicalType struct_type(const arrow::DataType& type) {
  if (type.num_fields() == 0) {
    refuse(type);
  }
  std::vector<LogicalType> owned;
  std::vector<duckdb_logical_type> members;
  std::vector<const char*> names;
  for (const auto& field : type.fields()) {
    members.push_back(owned.emplace_back(to_duckdb_type(*field->type())).get());
    names.push_back(field->name().c_str());
  }
  return LogicalType(duckdb_create_struct_type(members.data(), names.data(), members.size()));
}

/// DuckDB expects the members of a NULL struct to be NULL too, and Arrow does not: hence `outer`.
const std::uint64_t* write_validity(const Rows& rows, const std::uint64_t* outer, duckdb_vector vector) {
  const bool all_null = rows.array.type->id() == Type::NA;
  if (!all_null && !rows.array.MayHaveNulls() && outer == nullptr) {
    return nullptr;
  }
  duckdb_vector_ensure_validity_writable(vector);
  std::uint64_t* validity = duckdb_vector_get_validity(vector);
  const std::int64_t words = (rows.count + 63) / 64;
  if (all_null) {
    std::memset(validity, 0, words * sizeof(std::uint64_t));
  } else if (rows.array.MayHaveNulls()) {
    arrow::internal::CopyBitmap(rows.array.buffers[0]->data(), rows.first, rows.count,
                                reinterpret_cast<std::uint8_t*>(validity), 0);
  }
  for (std::int64_t i = 0; outer != nullptr && i < words; ++i) {
    validity[i] &= outer[i];
  }
  return validity;
}

[[gnu::always_inline]] inline void point_at(const char* bytes, std::uint32_t length, duckdb_string_t& out) {
  out = {};
  out.value.inlined.length = length;
  if (length > kMaxInlinedBytes) {
    std::memcpy(out.value.pointer.prefix, bytes, sizeof(out.value.pointer.prefix));
    out.value.pointer.ptr = const_cast<char*>(bytes);
  } else if (length > 0) {
    std::memcpy(out.value.inlined.inlined, bytes, length);
  }
}

/// For each length that DuckDB inlines, the bits that a text of that length fills.
constexpr auto kInlinedMasks = [] {
  std::array<std::array<std::uint8_t, kMaxInlinedBytes>, kMaxInlinedBytes + 1> masks{};
  for (std::size_t length = 0; length < masks.size(); ++length) {
    std::ranges::fill_n(masks[length].begin(), static_cast<std::ptrdiff_t>(length), 0xFF);
  }
  return masks;
}();

/// As point_at(), with no call and no branch on the length. It reads as many bytes as can be inlined.
[[gnu::always_inline]] inline void point_at_padded(const char* bytes, std::uint32_t length, duckdb_string_t& out) {
  const std::uint8_t* mask = kInlinedMasks[std::min<std::size_t>(length, kMaxInlinedBytes)].data();
  const std::uint64_t prefix = load<std::uint32_t>(bytes) & load<std::uint32_t>(mask);
  const std::uint64_t rest = load<std::uint64_t>(bytes + 4) & load<std::uint64_t>(mask + 4);
  out = std::bit_cast<duckdb_string_t>(
      std::array{length | (prefix << 32), length > kMaxInlinedBytes ? std::bit_cast<std::uint64_t>(bytes) : rest});
}

template <typename Offset>
void write_strings(const Rows& rows, duckdb_string_t* out) {
  const auto* offsets = rows.values<Offset>();
  const char* bytes = rows.bytes(2);
  const std::int64_t last_padded = std::int64_t{offsets[rows.count]} - std::int64_t{kMaxInlinedBytes};
  std::int64_t i = 0;
  for (; i < rows.count && offsets[i] <= last_padded; ++i) {
    point_at_padded(bytes + offsets[i], offsets[i + 1] - offsets[i], out[i]);
  }
  for (; i < rows.count; ++i) {
    point_at(bytes + offsets[i], offsets[i + 1] - offsets[i], out[i]);
  }
}

void write_fixed_strings(const Rows& rows, int width, duckdb_string_t* out) {
  const char* bytes = rows.bytes(1) + rows.first * width;
  for (std::int64_t i = 0; i < rows.count; ++i) {
    point_at(bytes + i * width, width, out[i]);
  }
}

void write_booleans(const Rows& rows, bool* out) {
  const char* bits = rows.bytes(1);
  for (std::int64_t i = 0, bit = rows.first; i < rows.count; ++i, ++bit) {
    out[i] = ((bits[bit / 8] >> (bit % 8)) & 1) != 0;
  }
}

void write_uuids(const Rows& rows, duckdb_uhugeint* out) {
  std::memcpy(out, rows.bytes(1) + rows.first * sizeof(*out), rows.count * sizeof(*out));
  for (std::int64_t i = 0; i < rows.count; ++i) {
    out[i] = {.lower = std::byteswap(out[i].upper), .upper = std::byteswap(out[i].lower) ^ kUuidFlippedBit};
  }
}

void write_intervals(const Rows& rows, duckdb_interval* out) {
  std::memcpy(out, rows.bytes(1) + rows.first * sizeof(*out), rows.count * sizeof(*out));
  for (std::int64_t i = 0; i < rows.count; ++i) {
    out[i].micros /= 1000;
  }
}

/// Keeps the low bytes of each 128-bit value.
template <typename Narrow>
void write_decimals_as(const Rows& rows, void* out) {
  const char* values = rows.bytes(1) + rows.first * 16;
  for (std::int64_t i = 0; i < rows.count; ++i) {
    std::memcpy(static_cast<Narrow*>(out) + i, values + i * 16, sizeof(Narrow));
  }
}

void write_decimals(const Rows& rows, int precision, void* out) {
  if (precision <= 4) {
    write_decimals_as<std::int16_t>(rows, out);
  } else if (precision <= 9) {
    write_decimals_as<std::int32_t>(rows, out);
  } else if (precision <= 18) {
    write_decimals_as<std::int64_t>(rows, out);
  } else {
    write_decimals_as<duckdb_hugeint>(rows, out);
  }
}

template <typename Offset>
void write_lists(const Rows& rows, duckdb_vector vector) {
  const auto* offsets = rows.values<Offset>();
  auto* out = static_cast<duckdb_list_entry*>(duckdb_vector_get_data(vector));
  for (std::int64_t i = 0; i < rows.count; ++i) {
    out[i] = {static_cast<idx_t>(offsets[i] - offsets[0]), static_cast<idx_t>(offsets[i + 1] - offsets[i])};
  }
  const std::int64_t elements = offsets[rows.count] - offsets[0];
  ensure(duckdb_list_vector_reserve(vector, elements) == DuckDBSuccess, "a list vector can grow");
  duckdb_list_vector_set_size(vector, elements);
  write_vector(*rows.array.child_data[0], offsets[0], elements, duckdb_list_vector_get_child(vector));
}

void write_rows(const Rows& rows, const std::uint64_t* outer_validity, duckdb_vector vector) {
  const std::uint64_t* validity = write_validity(rows, outer_validity, vector);
  void* out = duckdb_vector_get_data(vector);
  if (is_uuid(*rows.array.type)) {
    return write_uuids(rows, static_cast<duckdb_uhugeint*>(out));
  }
  switch (const arrow::DataType& type = storage_of(*rows.array.type); type.id()) {
    case Type::NA:
      return;
    case Type::BOOL:
      return write_booleans(rows, static_cast<bool*>(out));
    case Type::STRING:
    case Type::BINARY:
      return write_strings<std::int32_t>(rows, static_cast<duckdb_string_t*>(out));
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY:
      return write_strings<std::int64_t>(rows, static_cast<duckdb_string_t*>(out));
    case Type::FIXED_SIZE_BINARY:
      return write_fixed_strings(rows, type.byte_width(), static_cast<duckdb_string_t*>(out));
    case Type::DECIMAL128:
      return write_decimals(rows, static_cast<const arrow::DecimalType&>(type).precision(), out);
    case Type::INTERVAL_MONTH_DAY_NANO:
      return write_intervals(rows, static_cast<duckdb_interval*>(out));
    case Type::LIST:
    case Type::MAP:
      return write_lists<std::int32_t>(rows, vector);
    case Type::LARGE_LIST:
      return write_lists<std::int64_t>(rows, vector);
    case Type::STRUCT:
      for (int i = 0; i < type.num_fields(); ++i) {
        const arrow::ArrayData& member = *rows.array.child_data[i];
        write_rows({member, member.offset + rows.first, rows.count}, validity,
                   duckdb_struct_vector_get_child(vector, i));
      }
      return;
    default:
      std::memcpy(out, rows.bytes(1) + rows.first * type.byte_width(), rows.count * type.byte_width());
  }
}

}  // namespace

LogicalType to_duckdb_type(const arrow::DataType& type) {
  if (is_uuid(type)) {
    return LogicalType(duckdb_create_logical_type(DUCKDB_TYPE_UUID));
  }
  switch (const arrow::DataType& storage = storage_of(type); storage.id()) {
    case Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(storage);
      if (decimal.scale() < 0 || decimal.scale() > decimal.precision()) {
        refuse(type);
      }
      return LogicalType(duckdb_create_decimal_type(decimal.precision(), decimal.scale()));
    }
    case Type::LIST:
    case Type::LARGE_LIST:
      return LogicalType(duckdb_create_list_type(to_duckdb_type(*storage.field(0)->type()).get()));
    case Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(storage);
      return LogicalType(
          duckdb_create_map_type(to_duckdb_type(*map.key_type()).get(), to_duckdb_type(*map.item_type()).get()));
    }
    case Type::STRUCT:
      return struct_type(storage);
    default:
      return LogicalType(duckdb_create_logical_type(primitive_id(storage)));
  }
}

void write_vector(const arrow::ArrayData& array, std::int64_t start, std::int64_t count, duckdb_vector vector) {
  if (count > 0) {
    write_rows({array, array.offset + start, count}, nullptr, vector);
  }
}

}  // namespace floeline::sql
