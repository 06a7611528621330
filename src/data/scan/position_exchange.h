#pragma once

#include "exec/exchange/hash_exchange.h"
#include "iceberg/puffin/position_set.h"

namespace floeline::data {

/// The address of a stored row: the index of its file in a scan's plan, and its position in that file.
struct RowAddress {
  std::uint64_t file = 0;
  std::int64_t position = 0;
};

/// An exchange that takes the addresses of rows that were found by key, and groups them by file.
class PositionExchange {
 public:
  class Writer {
   public:
    explicit Writer(PositionExchange& exchange) : writer_(exchange.exchange_), bucket_bits_(exchange.bucket_bits()) {}
    void add(RowAddress row);

   private:
    exec::HashExchange::Writer writer_;
    int bucket_bits_;
  };

  PositionExchange(const Context& context, std::size_t file_count);

  void finish() { exchange_.finish(); }
  [[nodiscard]] std::size_t bucket_count() const { return exchange_.bucket_count(); }
  [[nodiscard]] std::int64_t row_count() const { return exchange_.record_count(); }

  /// Calls `visit` with the positions of each file in the bucket that has any, in the order of the files.
  void for_each_file(std::size_t bucket, const std::function<void(std::size_t, iceberg::PositionSet)>& visit) const;

 private:
  [[nodiscard]] int bucket_bits() const { return std::countr_zero(bucket_count()); }

  exec::HashExchange exchange_;
};

}  // namespace floeline::data
