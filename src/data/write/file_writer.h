#pragma once

#include "base/context.h"
#include "data/parquet/row_group_source.h"
#include "exec/rows.h"
#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/table.h"
#include "iceberg/puffin/position_set.h"

namespace floeline::data {

/// The table's `write.target-file-size-bytes`, or its default.
std::int64_t target_file_bytes(const iceberg::TableMetadata& metadata);

/// Writes rows of one partition as Parquet data files, starting a new file at the table's target size.
///
/// It follows the table's `write.parquet.*` and `write.metadata.metrics.*` properties, and chooses each column's
/// encoding from the first rows. Destroyed before finish(), it leaves no partly written file.
class DataFileWriter {
 public:
  struct Options {
    /// What the batches hold: the table's columns, and in v3 perhaps the two lineage columns after them.
    iceberg::Schema schema;
    int spec_id = 0;
    iceberg::Partition partition;
    /// Set only if the rows arrive in that sort order.
    std::optional<int> sort_order_id;
    /// Ends a file by the bytes really stored, not by an estimate, so that only the last file can be small.
    bool fills_files = false;
  };

  DataFileWriter(const Context& context, iceberg::Table table, Options options);
  ~DataFileWriter();

  /// Batches of to_arrow(schema.fields), of any size. Arrow's field names do not matter.
  void write(const exec::Batch& batch);

  /// The row groups of a data file that can be copied without decoding them, and are large enough to be worth keeping
  /// whole. None holds a `deleted` row. Thread-safe.
  [[nodiscard]] std::vector<RowGroupRange> find_copyable(const iceberg::DataFile& file,
                                                         const iceberg::PositionSet& deleted) const;
  /// Appends row groups that find_copyable() returned. No batch can be written afterwards.
  void copy(const iceberg::DataFile& file, std::span<const RowGroupRange> groups);

  /// Makes the files durable, and returns them with their statistics. If no rows were written, there are no files.
  std::vector<iceberg::DataFile> finish();
  /// Call this instead of finish() after an error. It returns the files that were already complete.
  std::vector<iceberg::DataFile> abandon();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace floeline::data
