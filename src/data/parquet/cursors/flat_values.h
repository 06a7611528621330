#pragma once

// The part of decoding a flat column that depends on its type. Only flat_column.cc uses it.

#include <memory>
#include <span>

#include <arrow/type_fwd.h>
#include <parquet/types.h>

namespace parquet {
class Decoder;
}

namespace floeline::data {

/// Builds the value buffers of arrays. A row's value is named by a *code*: its place in a table, which is either the
/// column's dictionary or the latest values that were decoded.
class FlatValues {
 public:
  static constexpr std::int32_t kNullCode = -1;
  enum class Table : std::uint8_t { Dictionary, Latest };

  /// Null unless values of that Parquet type become that Arrow type by copying or widening.
  static std::unique_ptr<FlatValues> make(parquet::Type::type stored, const arrow::DataType& type);
  virtual ~FlatValues() = default;

  /// Replaces a table with the decoder's next values.
  virtual void decode(Table table, parquet::Decoder& decoder, int count) = 0;

  /// Starts an array. `text_bytes` is a guess.
  virtual void start(std::int64_t rows, std::int64_t text_bytes) = 0;
  virtual void append(Table table, std::span<const std::int32_t> codes) = 0;
  virtual void append_all_latest() = 0;
  [[nodiscard]] virtual std::int64_t text_bytes() const { return 0; }
  /// Adds the array's buffers, which follow its validity.
  virtual void finish(arrow::BufferVector& buffers) = 0;
};

}  // namespace floeline::data
