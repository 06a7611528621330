#pragma once

#include "exec/exchange/spill_file.h"
#include "exec/rows.h"

namespace floeline::exec {

/// A batch that waits for a later stage, in memory or on disk.
struct StoredBatch {
  Batch in_memory;
  /// Set instead of `in_memory` for a batch that is held in memory in serialize_batch()'s form.
  std::shared_ptr<arrow::Buffer> packed;
  SpillFile::Extent on_disk;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
};

/// Keeps batches of one schema in memory while the budget lasts, and spills the rest. Thread-safe.
class BatchStore {
 public:
  BatchStore(const Context& context, SchemaPtr schema);

  StoredBatch put(const Batch& batch);
  /// Stores the batch as consecutive slices of these lengths, which can be fetched separately.
  std::vector<StoredBatch> put_slices(const Batch& batch, std::span<const std::int64_t> lengths);
  /// Stores the serialized batches at `messages` in `bytes` without parsing them. The caller sets `rows` and `bytes`.
  std::vector<StoredBatch> put_packed(const std::shared_ptr<arrow::Buffer>& bytes,
                                      std::span<const SpillFile::Extent> messages);
  [[nodiscard]] Batch get(const StoredBatch& stored) const;

  [[nodiscard]] const SchemaPtr& schema() const { return schema_; }

 private:
  SchemaPtr schema_;
  Reservation memory_;
  SpillFile spill_;
};

/// The broadcast exchange: reads `source` once, in parallel, and gives rows that are cheap to read again.
RowSourcePtr materialize(const Context& context, std::string_view stage_name, const RowSource& source);

}  // namespace floeline::exec
