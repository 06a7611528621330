#include "sql/duckdb/column_builder.h"

#include <bit>
#include <cstring>
#include <limits>

#include <arrow/array/data.h>
#include <arrow/extension/uuid.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "exec/arrow_status.h"

namespace floeline::sql {
namespace {

using Int128 = __int128;

constexpr int kMaxDecimalDigits = 38;
constexpr Int128 kTenToThe19 = 10'000'000'000'000'000'000ULL;
constexpr Int128 kDecimalLimit = kTenToThe19 * kTenToThe19;

[[noreturn]] void out_of_range(std::string_view what) {
  throw Error(ErrorKind::Input, "The query gives {}", what).with_hint("Cast the column to VARCHAR.");
}

void check_offset(std::int64_t offset) {
  if (offset > std::numeric_limits<std::int32_t>::max()) {
    throw Error(ErrorKind::Unsupported, "A column of the query's result holds more than 2 GB in {} rows",
                duckdb_vector_size());
  }
}

std::int64_t multiply(std::int64_t value, std::int64_t factor) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(value, factor, &product)) {
    out_of_range("a timestamp or interval too large for 64 bits");
  }
  return product;
}

std::shared_ptr<arrow::DataType> primitive_type(duckdb_type id) {
  switch (id) {
    case DUCKDB_TYPE_SQLNULL:
      return arrow::null();
    case DUCKDB_TYPE_BOOLEAN:
      return arrow::boolean();
    case DUCKDB_TYPE_TINYINT:
    case DUCKDB_TYPE_UTINYINT:
    case DUCKDB_TYPE_SMALLINT:
    case DUCKDB_TYPE_USMALLINT:
    case DUCKDB_TYPE_INTEGER:
      return arrow::int32();
    case DUCKDB_TYPE_UINTEGER:
    case DUCKDB_TYPE_BIGINT:
      return arrow::int64();
    case DUCKDB_TYPE_UBIGINT:
      return arrow::decimal128(20, 0);
    case DUCKDB_TYPE_HUGEINT:
    case DUCKDB_TYPE_UHUGEINT:
      return arrow::decimal128(kMaxDecimalDigits, 0);
    case DUCKDB_TYPE_FLOAT:
      return arrow::float32();
    case DUCKDB_TYPE_DOUBLE:
      return arrow::float64();
    case DUCKDB_TYPE_DATE:
      return arrow::date32();
    case DUCKDB_TYPE_TIME:
      return arrow::time64(arrow::TimeUnit::MICRO);
    case DUCKDB_TYPE_TIME_NS:
      return arrow::time64(arrow::TimeUnit::NANO);
    case DUCKDB_TYPE_TIMESTAMP_S:
    case DUCKDB_TYPE_TIMESTAMP_MS:
    case DUCKDB_TYPE_TIMESTAMP:
      return arrow::timestamp(arrow::TimeUnit::MICRO);
    case DUCKDB_TYPE_TIMESTAMP_TZ:
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case DUCKDB_TYPE_TIMESTAMP_NS:
      return arrow::timestamp(arrow::TimeUnit::NANO);
    case DUCKDB_TYPE_INTERVAL:
      return arrow::month_day_nano_interval();
    case DUCKDB_TYPE_VARCHAR:
      return arrow::utf8();
    case DUCKDB_TYPE_BLOB:
      return arrow::binary();
    case DUCKDB_TYPE_UUID:
      return arrow::extension::uuid();
    default:
      throw Error(ErrorKind::Unsupported, "A result cannot hold BIGNUM, BIT, GEOMETRY, TIMETZ, UNION or VARIANT values")
          .with_hint("Cast the column to another type, such as VARCHAR.");
  }
}

}  // namespace

std::string take_string(const char* text) {
  std::string copy = text == nullptr ? "" : text;
  duckdb_free(const_cast<char*>(text));
  return copy;
}

/// Part of a vector. What lies under a NULL is arbitrary.
struct ColumnBuilder::Rows {
  const void* data;
  const std::uint64_t* validity;
  std::int64_t start;
  std::int64_t count;

  template <typename T>
  [[nodiscard]] const T* values() const {
    return static_cast<const T*>(data) + start;
  }
  [[nodiscard, gnu::always_inline]] bool valid(std::int64_t i) const {
    return validity == nullptr || ((validity[(start + i) >> 6] >> ((start + i) & 63)) & 1) != 0;
  }
};

void* ColumnBuilder::Bytes::extend_bytes(std::int64_t count) {
  exec::check(builder_.Reserve(std::max(count, std::exchange(expected_size_, 0))));
  builder_.UnsafeAdvance(count);
  return builder_.mutable_data() + builder_.length() - count;
}

std::shared_ptr<arrow::Buffer> ColumnBuilder::Bytes::finish() {
  const bool mostly_unused = size() < builder_.capacity() * 3 / 4;
  expected_size_ = size() + size() / 16;
  return exec::unwrap(builder_.Finish(mostly_unused));
}

ColumnBuilder::ColumnBuilder(duckdb_logical_type type) : id_(duckdb_get_type_id(type)), storage_id_(id_) {
  type_ = plan(type);
}

std::shared_ptr<arrow::DataType> ColumnBuilder::plan(duckdb_logical_type type) {
  switch (id_) {
    case DUCKDB_TYPE_DECIMAL:
      storage_id_ = duckdb_decimal_internal_type(type);
      return arrow::decimal128(duckdb_decimal_width(type), duckdb_decimal_scale(type));
    case DUCKDB_TYPE_ENUM:
      storage_id_ = duckdb_enum_internal_type(type);
      for (idx_t i = 0; i < duckdb_enum_dictionary_size(type); ++i) {
        enum_labels_.push_back(take_string(duckdb_enum_dictionary_value(type, i)));
      }
      return arrow::utf8();
    case DUCKDB_TYPE_ARRAY:
      array_size_ = duckdb_array_type_array_size(type);
      return arrow::list(arrow::field("element", plan_child(LogicalType(duckdb_array_type_child_type(type)))));
    case DUCKDB_TYPE_LIST:
      return arrow::list(arrow::field("element", plan_child(LogicalType(duckdb_list_type_child_type(type)))));
    case DUCKDB_TYPE_MAP: {
      const auto entry = plan_child(LogicalType(duckdb_list_type_child_type(type)));
      const auto map = arrow::map(entry->field(0)->type(), entry->field(1)->type());
      children_[0].type_ = map->field(0)->type();
      return map;
    }
    case DUCKDB_TYPE_STRUCT:
      return plan_struct(type);
    default:
      return primitive_type(id_);
  }
}

std::shared_ptr<arrow::DataType> ColumnBuilder::plan_struct(duckdb_logical_type type) {
  arrow::FieldVector fields;
  for (idx_t i = 0; i < duckdb_struct_type_child_count(type); ++i) {
    const std::string name = take_string(duckdb_struct_type_child_name(type, i));
    fields.push_back(arrow::field(name.empty() ? fmt::format("v{}", i + 1) : name,
                                  plan_child(LogicalType(duckdb_struct_type_child_type(type, i)))));
  }
  return arrow::struct_(fields);
}

std::shared_ptr<arrow::DataType> ColumnBuilder::plan_child(const LogicalType& type) {
  return children_.emplace_back(type.get()).type();
}

std::int64_t ColumnBuilder::bytes() const {
  std::int64_t total = offsets_.size() + values_.size() + validity_.length() / 8;
  for (const ColumnBuilder& child : children_) {
    total += child.bytes();
  }
  return total;
}

void ColumnBuilder::append(duckdb_vector vector, std::int64_t start, std::int64_t count) {
  if (count == 0) {
    return;
  }
  const Rows rows{duckdb_vector_get_data(vector), duckdb_vector_get_validity(vector), start, count};
  exec::check(validity_.Reserve(count));
  if (rows.validity == nullptr) {
    validity_.UnsafeAppend(count, true);
  } else {
    validity_.UnsafeAppend(reinterpret_cast<const std::uint8_t*>(rows.validity), start, count);
  }
  switch (id_) {
    case DUCKDB_TYPE_STRUCT:
      for (std::size_t i = 0; i < children_.size(); ++i) {
        children_[i].append(duckdb_struct_vector_get_child(vector, i), start, count);
      }
      return;
    case DUCKDB_TYPE_LIST:
    case DUCKDB_TYPE_MAP:
      return append_lists(rows, duckdb_list_vector_get_child(vector));
    case DUCKDB_TYPE_ARRAY:
      return append_lists(rows, duckdb_array_vector_get_child(vector));
    case DUCKDB_TYPE_ENUM:
      return append_labels(rows);
    default:
      return append_primitives(rows);
  }
}

void ColumnBuilder::append_primitives(const Rows& rows) {
  const bool decimal = id_ == DUCKDB_TYPE_DECIMAL;
  switch (storage_id_) {
    case DUCKDB_TYPE_SQLNULL:
      return;
    case DUCKDB_TYPE_BOOLEAN:
      return exec::check(booleans_.Append(rows.values<std::uint8_t>(), rows.count));
    case DUCKDB_TYPE_TINYINT:
      return append_widened<std::int8_t, std::int32_t>(rows);
    case DUCKDB_TYPE_UTINYINT:
      return append_widened<std::uint8_t, std::int32_t>(rows);
    case DUCKDB_TYPE_SMALLINT:
      return decimal ? append_widened<std::int16_t, Int128>(rows) : append_widened<std::int16_t, std::int32_t>(rows);
    case DUCKDB_TYPE_USMALLINT:
      return append_widened<std::uint16_t, std::int32_t>(rows);
    case DUCKDB_TYPE_INTEGER:
      return decimal ? append_widened<std::int32_t, Int128>(rows) : append_widened<std::int32_t, std::int32_t>(rows);
    case DUCKDB_TYPE_UINTEGER:
      return append_widened<std::uint32_t, std::int64_t>(rows);
    case DUCKDB_TYPE_BIGINT:
      return decimal ? append_widened<std::int64_t, Int128>(rows) : append_widened<std::int64_t, std::int64_t>(rows);
    case DUCKDB_TYPE_UBIGINT:
      return append_widened<std::uint64_t, Int128>(rows);
    case DUCKDB_TYPE_HUGEINT:
    case DUCKDB_TYPE_UHUGEINT:
      return append_huge_integers(rows);
    case DUCKDB_TYPE_TIMESTAMP_S:
      return append_scaled(rows, 1'000'000);
    case DUCKDB_TYPE_TIMESTAMP_MS:
      return append_scaled(rows, 1'000);
    case DUCKDB_TYPE_UUID:
      return append_uuids(rows);
    case DUCKDB_TYPE_INTERVAL:
      return append_intervals(rows);
    case DUCKDB_TYPE_VARCHAR:
    case DUCKDB_TYPE_BLOB:
      return append_strings(rows);
    default:
      return type_->byte_width() == 4 ? append_widened<std::int32_t, std::int32_t>(rows)
                                      : append_widened<std::int64_t, std::int64_t>(rows);
  }
}

template <typename From, typename To>
void ColumnBuilder::append_widened(const Rows& rows) {
  const From* values = rows.values<From>();
  To* out = values_.extend<To>(rows.count);
  if constexpr (std::is_same_v<From, To>) {
    std::memcpy(out, values, rows.count * sizeof(To));
  } else {
    std::copy_n(values, rows.count, out);
  }
}

void ColumnBuilder::append_scaled(const Rows& rows, std::int64_t factor) {
  const auto* values = rows.values<std::int64_t>();
  auto* out = values_.extend<std::int64_t>(rows.count);
  for (std::int64_t i = 0; i < rows.count; ++i) {
    out[i] = rows.valid(i) ? multiply(values[i], factor) : 0;
  }
}

void ColumnBuilder::append_huge_integers(const Rows& rows) {
  auto* out = values_.extend<Int128>(rows.count);
  std::memcpy(out, rows.values<duckdb_hugeint>(), rows.count * sizeof(Int128));
  const Int128 lowest = id_ == DUCKDB_TYPE_UHUGEINT ? 0 : 1 - kDecimalLimit;
  for (std::int64_t i = 0; i < rows.count; ++i) {
    if ((out[i] < lowest || out[i] >= kDecimalLimit) && rows.valid(i)) {
      out_of_range("an integer of more than 38 digits");
    }
  }
}

void ColumnBuilder::append_uuids(const Rows& rows) {
  const auto* values = rows.values<duckdb_uhugeint>();
  auto* out = values_.extend<std::uint64_t>(rows.count * 2);
  for (std::int64_t i = 0; i < rows.count; ++i) {
    out[2 * i] = std::byteswap(values[i].upper ^ kUuidFlippedBit);
    out[2 * i + 1] = std::byteswap(values[i].lower);
  }
}

void ColumnBuilder::append_intervals(const Rows& rows) {
  const auto* values = rows.values<duckdb_interval>();
  auto* out = values_.extend<arrow::MonthDayNanoIntervalType::MonthDayNanos>(rows.count);
  for (std::int64_t i = 0; i < rows.count; ++i) {
    out[i] = {values[i].months, values[i].days, rows.valid(i) ? multiply(values[i].micros, 1000) : 0};
  }
}

std::int32_t* ColumnBuilder::extend_offsets(std::int64_t count) {
  if (offsets_.size() == 0) {
    *offsets_.extend<std::int32_t>(1) = 0;
  }
  return offsets_.extend<std::int32_t>(count);
}

void ColumnBuilder::append_strings(const Rows& rows) {
  const auto* values = rows.values<duckdb_string_t>();
  std::int32_t* ends = extend_offsets(rows.count);
  std::int64_t end = values_.size();
  for (std::int64_t i = 0; i < rows.count; ++i) {
    end += rows.valid(i) ? values[i].value.inlined.length : 0;
    ends[i] = static_cast<std::int32_t>(end);
  }
  check_offset(end);
  const std::int64_t added = end - values_.size();
  char* out = values_.extend<char>(added);
  const char* const limit = out + added;
  for (std::int64_t i = 0; i < rows.count; ++i) {
    const std::uint32_t length = ends[i] - ends[i - 1];
    if (length > kMaxInlinedBytes) {
      std::memcpy(out, values[i].value.pointer.ptr, length);
    } else if (limit - out >= kMaxInlinedBytes) {
      // A copy of constant size needs no call; the next string overwrites the excess.
      std::memcpy(out, values[i].value.inlined.inlined, kMaxInlinedBytes);
    } else if (length > 0) {
      std::memcpy(out, values[i].value.inlined.inlined, length);
    }
    out += length;
  }
}

void ColumnBuilder::append_labels(const Rows& rows) {
  std::int32_t* ends = extend_offsets(rows.count);
  for (std::int64_t i = 0; i < rows.count; ++i) {
    if (rows.valid(i)) {
      const std::uint32_t code = storage_id_ == DUCKDB_TYPE_UTINYINT    ? rows.values<std::uint8_t>()[i]
                                 : storage_id_ == DUCKDB_TYPE_USMALLINT ? rows.values<std::uint16_t>()[i]
                                                                        : rows.values<std::uint32_t>()[i];
      const std::string& label = enum_labels_[code];
      label.copy(values_.extend<char>(std::ssize(label)), label.size());
    }
    ends[i] = static_cast<std::int32_t>(values_.size());
  }
  check_offset(values_.size());
}

void ColumnBuilder::append_lists(const Rows& rows, duckdb_vector elements) {
  ColumnBuilder& child = children_[0];
  std::int32_t* ends = extend_offsets(rows.count);
  std::int64_t end = child.validity_.length();
  // Lists may lie anywhere in the vector of elements. Those that follow each other are copied together.
  duckdb_list_entry run{};
  for (std::int64_t i = 0; i < rows.count; ++i) {
    if (rows.valid(i)) {
      const idx_t size = array_size_;
      const auto list =
          size > 0 ? duckdb_list_entry{(rows.start + i) * size, size} : rows.values<duckdb_list_entry>()[i];
      if (list.offset != run.offset + run.length) {
        child.append(elements, run.offset, run.length);
        run = {list.offset, 0};
      }
      run.length += list.length;
      end += list.length;
    }
    ends[i] = static_cast<std::int32_t>(end);
  }
  check_offset(end);
  child.append(elements, run.offset, run.length);
}

std::shared_ptr<arrow::ArrayData> ColumnBuilder::finish() {
  const std::int64_t length = validity_.length();
  const std::int64_t nulls = validity_.false_count();
  const auto validity = exec::unwrap(validity_.Finish());
  if (id_ == DUCKDB_TYPE_SQLNULL) {
    return arrow::ArrayData::Make(type_, length, {nullptr}, length);
  }
  arrow::BufferVector buffers = {nulls > 0 ? validity : nullptr};
  if (arrow::is_binary_like(type_->id()) || arrow::is_list_like(type_->id())) {
    extend_offsets(0);
    buffers.push_back(offsets_.finish());
  }
  if (children_.empty()) {
    buffers.push_back(id_ == DUCKDB_TYPE_BOOLEAN ? exec::unwrap(booleans_.Finish()) : values_.finish());
  }
  arrow::ArrayDataVector children;
  for (ColumnBuilder& child : children_) {
    children.push_back(child.finish());
  }
  return arrow::ArrayData::Make(type_, length, std::move(buffers), std::move(children), nulls);
}

}  // namespace floeline::sql
