#pragma once

#include <span>

#include <arrow/type_fwd.h>

#include "exec/exchange/hash_exchange.h"

namespace floeline::exec {

/// Tells quickly that a hash is not in an exchange. Each key sets four bits of one word, so a test is one memory
/// access.
class BloomFilter {
 public:
  /// What it takes to let about one absent key in 200 through.
  static std::int64_t words_for(std::int64_t keys);

  BloomFilter(const Context& context, const HashExchange& exchange);
  /// An empty one.
  explicit BloomFilter(std::size_t word_count);

  void add(std::span<const std::uint64_t> hashes);
  /// They follow the hashes' top bits, so a filter can be made in parts.
  [[nodiscard]] std::span<std::uint64_t> words() { return words_; }

  /// The places in `hashes` that may be present, ascending.
  [[nodiscard]] std::vector<std::int32_t> select(std::span<const std::uint64_t> hashes) const;

 private:
  /// From Arrow's pool, which uses huge pages: at random accesses, small ones cost more than the test itself.
  std::shared_ptr<arrow::Buffer> buffer_;
  std::span<std::uint64_t> words_;
};

}  // namespace floeline::exec
