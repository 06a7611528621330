#pragma once

#include "exec/exchange/hash_exchange.h"
#include "iceberg/puffin/position_set.h"

namespace floeline::data {

/// A stored row: a file, by its place in a scan's plan, and a position in it.
struct RowAddress {
  std::uint64_t file = 0;
  std::int64_t position = 0;
};

/// Regroups rows that were found by key under the files that hold them.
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

  /// Visits each file of the bucket that has any rows, in order.
  void for_each_file(std::size_t bucket, const std::function<void(std::size_t, iceberg::PositionSet)>& visit) const;

 private:
  [[nodiscard]] int bucket_bits() const { return std::countr_zero(bucket_count()); }

  exec::HashExchange exchange_;
};

}  // namespace floeline::data
