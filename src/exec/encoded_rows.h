#pragma once

#include <string>
#include <string_view>

#include "base/hash.h"
#include "exec/rows.h"

namespace floeline::exec {

/// Encodes each row as bytes, for hashing and comparing keys. Rows of the same types are equal exactly when their bytes
/// are, and NULL equals NULL. The usual key, a single column of strings or numbers, is not copied.
class EncodedRows {
 public:
  /// There must be at least one column.
  explicit EncodedRows(std::vector<Array> columns);
  EncodedRows(const EncodedRows&) = delete;
  EncodedRows& operator=(const EncodedRows&) = delete;

  [[nodiscard]] std::int64_t size() const { return size_; }

  std::string_view operator[](std::int64_t row) const {
    return offsets_ == nullptr ? std::string_view(bytes_ + (row * width_), width_)
                               : std::string_view(bytes_ + offsets_[row], offsets_[row + 1] - offsets_[row]);
  }

  [[nodiscard]] std::vector<std::uint64_t> hashes() const;

 private:
  std::vector<Array> columns_;
  std::int64_t size_;
  const char* bytes_ = nullptr;
  const std::int32_t* offsets_ = nullptr;
  std::int64_t width_ = 0;
  std::string own_bytes_;
  std::vector<std::int32_t> own_offsets_;
};

/// A fingerprint of each row's content. With a seed chosen at random, no input can be made to collide.
std::vector<Fingerprint> row_fingerprints(const std::vector<Array>& columns, std::uint64_t seed);

/// Appends bytes that sort as the values of a primitive column do. NULL appends nothing, and so sorts first.
void append_sortable(std::string& out, const arrow::Array& column, std::int64_t row);

}  // namespace floeline::exec
