#pragma once

// DuckDB's vectors into Arrow arrays. vector_writer.h goes the other way.
//
// Both are written by hand, because the conversions in the C API of DuckDB 1.5.1 are slower and sometimes wrong:
// - duckdb_data_chunk_to_arrow gives 2,048 rows at a time. With those joined into batches, it takes 3 to 5 times as
//   long for most types. It silently wraps a large UHUGEINT or INTERVAL, and gives types that tables do not have.
// - duckdb_data_chunk_from_arrow takes about twice as long for integers and timestamps, 3 to 4 times for short
//   text, small decimals and structs, and 80 times for maps. It is about as fast for the other types.

#include <string>
#include <vector>

#include <arrow/buffer_builder.h>
#include <arrow/type_fwd.h>

#include "sql/duckdb/duckdb_handles.h"

namespace floeline::sql {

/// Takes over a string that DuckDB allocated.
std::string take_string(const char* text);

/// Gathers many short vectors into one array of the type that Session::describe() promises, copying each value once.
class ColumnBuilder {
 public:
  /// Throws Unsupported for the few types that have no place in a table, such as BIT.
  explicit ColumnBuilder(duckdb_logical_type type);

  [[nodiscard]] const std::shared_ptr<arrow::DataType>& type() const { return type_; }
  [[nodiscard]] std::int64_t bytes() const;

  /// The vector is flat. Throws Input for a value that the Arrow type cannot hold.
  void append(duckdb_vector vector, std::int64_t start, std::int64_t count);
  /// The values appended since the last call.
  std::shared_ptr<arrow::ArrayData> finish();

 private:
  struct Rows;

  /// Bytes that start each batch with room for as many as the last one had.
  class Bytes {
   public:
    /// Room for `count` more values.
    template <typename T>
    T* extend(std::int64_t count) {
      return static_cast<T*>(extend_bytes(count * sizeof(T)));
    }
    [[nodiscard]] std::int64_t size() const { return builder_.length(); }
    std::shared_ptr<arrow::Buffer> finish();

   private:
    void* extend_bytes(std::int64_t count);

    arrow::BufferBuilder builder_;
    std::int64_t expected_size_ = 0;
  };

  std::shared_ptr<arrow::DataType> plan(duckdb_logical_type type);
  std::shared_ptr<arrow::DataType> plan_struct(duckdb_logical_type type);
  std::shared_ptr<arrow::DataType> plan_child(const LogicalType& type);

  void append_primitives(const Rows& rows);
  template <typename From, typename To>
  void append_widened(const Rows& rows);
  void append_scaled(const Rows& rows, std::int64_t factor);
  void append_huge_integers(const Rows& rows);
  void append_uuids(const Rows& rows);
  void append_intervals(const Rows& rows);
  void append_strings(const Rows& rows);
  void append_labels(const Rows& rows);
  void append_lists(const Rows& rows, duckdb_vector elements);
  std::int32_t* extend_offsets(std::int64_t count);

  duckdb_type id_;
  /// How the values are held: it differs from `id_` for decimals and enums.
  duckdb_type storage_id_;
  std::vector<std::string> enum_labels_;
  std::int64_t array_size_ = 0;
  std::vector<ColumnBuilder> children_;
  std::shared_ptr<arrow::DataType> type_;

  arrow::TypedBufferBuilder<bool> validity_;
  arrow::TypedBufferBuilder<bool> booleans_;
  Bytes offsets_;
  Bytes values_;
};

}  // namespace floeline::sql
