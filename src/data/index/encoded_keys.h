#pragma once

#include <string>

#include "exec/rows.h"
#include "iceberg/types/schema.h"

namespace floeline::data {

/// No encoded key is longer.
constexpr std::size_t kLongestIndexKey = 65;

/// Whether an index can have a column of this type.
bool can_be_indexed(const iceberg::Type& type);

/// Rows as the keys that an index stores. A short key is kept whole, with its numbers big-endian so that neighbours
/// share a prefix. A long one is replaced by a hash. The bytes are a stored format.
class EncodedKeys {
 public:
  explicit EncodedKeys(std::span<const exec::Array> columns);

  [[nodiscard]] std::int64_t size() const { return std::ssize(offsets_) - 1; }
  /// Empty for a row with a NULL.
  std::string_view operator[](std::int64_t row) const {
    return {bytes_.data() + offsets_[row], offsets_[row + 1] - offsets_[row]};
  }

  [[nodiscard]] bool has_nulls() const { return has_nulls_; }
  /// Whether no key is a hash, so that equal bytes prove equal values.
  [[nodiscard]] bool are_whole() const { return are_whole_; }
  /// Whether the keys mostly climb, as ids that a sequence gave do. Parquet's own bounds then find a key's page.
  [[nodiscard]] bool are_clustered() const;

 private:
  std::string bytes_;
  std::vector<std::size_t> offsets_;
  bool has_nulls_ = false;
  bool are_whole_ = true;
};

}  // namespace floeline::data
