#pragma once

#include <cstdint>
#include <utility>

#include <duckdb.h>

namespace floeline::sql {

/// Owns one object of DuckDB's C API.
template <typename T, void (*Destroy)(T*)>
class Handle {
 public:
  Handle() = default;
  explicit Handle(T value) : value_(value) {}
  Handle(Handle&& other) noexcept : value_(std::exchange(other.value_, T{})) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Handle() { Destroy(&value_); }

  [[nodiscard]] T get() const { return value_; }
  /// For functions that fill it in.
  T* address() { return &value_; }

 private:
  T value_{};
};

using Chunk = Handle<duckdb_data_chunk, duckdb_destroy_data_chunk>;
using LogicalType = Handle<duckdb_logical_type, duckdb_destroy_logical_type>;
using Result = Handle<duckdb_result, duckdb_destroy_result>;
using Statement = Handle<duckdb_prepared_statement, duckdb_destroy_prepare>;

/// DuckDB keeps a UUID as a 128-bit integer with this bit of its upper half flipped, so that both sort alike.
constexpr std::uint64_t kUuidFlippedBit = std::uint64_t{1} << 63;

/// Strings up to this long are held within their duckdb_string_t.
constexpr std::uint32_t kMaxInlinedBytes = 12;

}  // namespace floeline::sql
