#pragma once

// Rows and keys as sinks send them. The type of each column is looked at once a batch, and not once a value.

#include <algorithm>

#include "exec/rows.h"
#include "iceberg/types/schema.h"
#include "sinks/sink.h"

namespace floeline::sinks {

/// Bytes that are written in place. std::string would check its size and add a terminator at every step.
class Buffer {
 public:
  /// Room for this many more bytes, of which end_at() keeps those that were used.
  char* room_for(std::size_t count) {
    if (bytes_.size() - size_ < count) {
      bytes_.resize(std::max(bytes_.size() * 2, size_ + count));
    }
    return bytes_.data() + size_;
  }
  void end_at(const char* end) { size_ = end - bytes_.data(); }

  void append(std::string_view text) { end_at(std::ranges::copy(text, room_for(text.size())).out); }
  void push_back(char byte) { append({&byte, 1}); }
  void clear() { size_ = 0; }
  [[nodiscard]] std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::string bytes_;
  std::size_t size_ = 0;
};

/// Appends one row's value. It keeps its arrays alive.
using ValueWriter = std::function<void(Buffer& out, std::int64_t row)>;

/// Writes JSON objects. Decimals keep their digits, times are ISO 8601, binary is base64, and NaN and the infinities,
/// which JSON lacks, are strings.
ValueWriter object_writer(std::span<const iceberg::Field> fields, std::span<const exec::Array> columns);

/// Throws Input for a NULL.
ValueWriter key_writer(Encoding::Key style, std::span<const iceberg::Field> fields,
                       std::span<const exec::Array> columns);

}  // namespace floeline::sinks
