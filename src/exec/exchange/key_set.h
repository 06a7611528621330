#pragma once

#include <memory_resource>

#include "exec/encoded_rows.h"
#include "exec/exchange/key_index.h"

namespace floeline::exec {

/// A set of keys, each the values of a row in some columns. NULL matches NULL. Reading it is thread-safe.
class KeySet {
 public:
  explicit KeySet(std::size_t expected_keys = 0) : index_(expected_keys) {}

  void add(const EncodedRows& rows);
  /// As KeyIndex::insert(), but a new key is copied.
  std::uint32_t insert(std::uint64_t hash, std::string_view key);
  [[nodiscard]] std::optional<std::uint32_t> find(std::uint64_t hash, std::string_view key) const {
    return index_.find(hash, key);
  }

  /// The indices of the `rows` that are in the set, ascending.
  [[nodiscard]] std::vector<std::int32_t> select(const EncodedRows& rows) const;

  [[nodiscard]] bool contains(std::uint64_t hash, std::string_view key) const {
    return index_.find(hash, key).has_value();
  }
  [[nodiscard]] std::int64_t memory_bytes() const { return memory_bytes_; }

 private:
  std::pmr::monotonic_buffer_resource key_bytes_;
  KeyIndex index_;
  std::int64_t memory_bytes_ = 0;
};

}  // namespace floeline::exec
