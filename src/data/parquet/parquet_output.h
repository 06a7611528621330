#pragma once

#include "base/context.h"
#include "data/parquet/parquet_schema.h"
#include "data/parquet/row_group_source.h"
#include "exec/rows.h"
#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/table.h"

namespace floeline::data {

/// Names one writer's new files as Java does, in the folders of their partitions.
class FileNamer {
 public:
  FileNamer(Random& random, std::shared_ptr<const iceberg::TableMetadata> metadata);

  /// `ending` is such as ".parquet".
  std::string next(int spec_id, const iceberg::Partition& partition, std::string_view ending);
  /// For a file that belongs to no one partition.
  std::string next(std::string_view ending);

 private:
  std::string next_name(std::string_view ending);

  std::shared_ptr<const iceberg::TableMetadata> metadata_;
  std::string uuid_;
  int count_ = 0;
};

/// One Parquet file being written, as the table's properties say. Destroyed before finish(), it is discarded.
class ParquetOutput {
 public:
  /// `file` has the path and the content. The schema outlives this. `dictionaries` tells which leaves get one.
  ParquetOutput(const Context& context, const iceberg::Table& table, iceberg::DataFile file,
                const ParquetSchema& schema, const std::vector<bool>& dictionaries);
  ~ParquetOutput();

  /// A primitive top-level column may come as a dictionary array. A row group ends on its size only between calls.
  void write(const exec::Batch& batch);
  void end_row_group();
  /// Appends a row group that copyable_groups() gave. No rows can be written after it, and the file has no page index.
  void copy(const RowGroupSource& source, int group);
  /// With an estimate for what is not yet compressed.
  [[nodiscard]] std::int64_t size_bytes() const;

  /// The file with its row count, size and split offsets.
  iceberg::DataFile finish();
  /// The bytes that each leaf takes, once finished.
  [[nodiscard]] std::vector<std::int64_t> leaf_bytes() const;

  static std::int64_t row_group_bytes(const iceberg::TableMetadata& metadata, iceberg::FileContent content);
  /// Those that a data file of this schema could take as they are.
  static std::vector<RowGroupRange> copyable_groups(const iceberg::TableMetadata& metadata, const ParquetSchema& schema,
                                                    const RowGroupSource& source);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace floeline::data
