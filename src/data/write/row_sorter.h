#pragma once

#include "exec/exchange/batch_store.h"
#include "iceberg/metadata/partition.h"

namespace floeline::data {

/// False if the order is empty, has an unknown transform, or uses a column that has been dropped.
bool can_sort_by(const iceberg::SortOrder& order, const iceberg::Schema& schema);

/// Puts any number of rows in a table's sort order, within one task's share of the memory. What does not fit is sorted
/// in runs, which spill and are merged. Ties come in any order.
class RowSorter {
 public:
  /// The arguments must outlive the sorter.
  RowSorter(const Context& context, const iceberg::Schema& schema, const iceberg::SortOrder& order);

  /// The batches start with the schema's columns, and may have more.
  void add(const exec::Batch& batch);
  void finish(const std::function<void(const exec::Batch&)>& visit);

 private:
  using Run = std::vector<exec::StoredBatch>;
  using Visit = std::function<void(const exec::Batch&)>;

  /// A sort key for each row: bytes that compare as the rows do.
  [[nodiscard]] exec::Array keys_of(const exec::Batch& batch) const;
  /// Sorts in memory. The batches have their sort keys as a last column, and so do the slices given to `visit`.
  void sort(std::vector<exec::Batch> batches, const Visit& visit) const;
  void end_run();
  void merge(std::span<const Run> runs, const Visit& visit) const;

  const Context& context_;
  const iceberg::Schema& schema_;
  const iceberg::SortOrder& order_;
  std::int64_t run_bytes_;

  std::vector<exec::Batch> waiting_;
  std::int64_t waiting_bytes_ = 0;
  std::unique_ptr<exec::BatchStore> store_;
  std::vector<Run> runs_;
};

}  // namespace floeline::data
