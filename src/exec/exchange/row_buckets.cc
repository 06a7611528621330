#include "exec/exchange/row_buckets.h"

#include <arrow/record_batch.h>

#include "exec/batch_ops.h"
#include "exec/empty_batch.h"
#include "exec/encoded_rows.h"
#include "exec/exchange/hash_exchange.h"

namespace floeline::exec {

RowBuckets::RowBuckets(const Context& context, SchemaPtr schema, std::size_t bucket_count)
    : store_(context, std::move(schema)), buckets_(bucket_count) {}

void RowBuckets::add(std::size_t bucket, const Batch& rows) {
  if (rows->num_rows() > 0) {
    StoredBatch stored = store_.put(arrow::RecordBatch::Make(schema(), rows->num_rows(), rows->columns()));
    const std::scoped_lock lock(mutex_);
    rows_ += stored.rows;
    bytes_ += stored.bytes;
    buckets_[bucket].push_back(std::move(stored));
  }
}

void RowBuckets::scatter(const Batch& rows, std::span<const int> key) {
  std::vector<std::vector<std::int32_t>> places(buckets_.size());
  for (std::int32_t row = 0; const std::uint64_t hash : EncodedRows(columns_of(rows, key)).hashes()) {
    places[slot_of(hash, places.size())].push_back(row++);
  }
  for (std::size_t bucket = 0; bucket < places.size(); ++bucket) {
    if (!places[bucket].empty()) {
      add(bucket, keep(rows, places[bucket]));
    }
  }
}

std::int64_t RowBuckets::bytes_in(std::size_t bucket) const {
  std::int64_t bytes = 0;
  for (const StoredBatch& batch : buckets_[bucket]) {
    bytes += batch.bytes;
  }
  return bytes;
}

Batch RowBuckets::whole(std::size_t bucket) const {
  std::vector<Batch> batches;
  for (const StoredBatch& stored : buckets_[bucket]) {
    batches.push_back(store_.get(stored));
  }
  return batches.empty() ? empty_batch(schema()) : concatenate(batches);
}

BatchStream RowBuckets::open(std::size_t split, std::span<const int> columns) const {
  return [this, split, columns = std::vector(std::from_range, columns), next = std::size_t{0}]() mutable -> Batch {
    return next < buckets_[split].size() ? exec::select_columns(store_.get(buckets_[split][next++]), columns) : nullptr;
  };
}

}  // namespace floeline::exec
