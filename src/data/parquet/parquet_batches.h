#pragma once

#include <parquet/arrow/reader.h>

#include "base/context.h"
#include "exec/rows.h"

namespace floeline::data {

/// How many rows make a batch of the tuned size, given that `rows` rows take `bytes`.
std::int64_t rows_that_fit(const Tuning& tuning, double bytes, std::int64_t rows);

/// Decides how many rows of some columns to read at a time. `context` must outlive it.
class BatchSizer {
 public:
  BatchSizer() = default;
  /// Throws Transient if the columns are so many that a page of each would not fit in memory.
  BatchSizer(const Context& context, const parquet::FileMetaData& file, std::span<const int> groups,
             std::span<const int> leaves);

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  /// If the footer does not tell how wide the rows are, sizes the next batch by this one.
  void learn_from(const exec::Batch& batch);

 private:
  const Tuning* tuning_ = nullptr;
  std::int64_t most_rows_ = 1;
  std::int64_t rows_ = 1;
  bool width_is_known_ = true;
};

/// Like `reader.GetRecordBatchReader(groups, leaves)`, but decodes flat columns itself; see flat_column.h. Pass what
/// reading throws to rethrow_for_file().
arrow::Result<std::unique_ptr<arrow::RecordBatchReader>> read_batches(parquet::arrow::FileReader& reader,
                                                                      const std::vector<int>& groups,
                                                                      const std::vector<int>& leaves);

}  // namespace floeline::data
