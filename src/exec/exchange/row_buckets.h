#pragma once

#include "exec/exchange/batch_store.h"

namespace floeline::exec {

/// Whole rows in buckets, one split each, spilled past the budget. Many threads may add, or read, but not both.
class RowBuckets final : public RowSource {
 public:
  RowBuckets(const Context& context, SchemaPtr schema, std::size_t bucket_count);

  void add(std::size_t bucket, const Batch& rows);
  /// Adds each row to the bucket that the hash of its `key` columns chooses.
  void scatter(const Batch& rows, std::span<const int> key);

  /// One bucket as one batch, which may be empty.
  [[nodiscard]] Batch whole(std::size_t bucket) const;
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  [[nodiscard]] std::int64_t bytes_in(std::size_t bucket) const;

  [[nodiscard]] SchemaPtr schema() const override { return store_.schema(); }
  [[nodiscard]] std::int64_t estimated_rows() const override { return rows_; }
  [[nodiscard]] std::size_t split_count() const override { return buckets_.size(); }
  [[nodiscard]] BatchStream open(std::size_t split, std::span<const int> columns) const override;

 private:
  BatchStore store_;
  std::mutex mutex_;
  std::vector<std::vector<StoredBatch>> buckets_;
  std::int64_t rows_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace floeline::exec
