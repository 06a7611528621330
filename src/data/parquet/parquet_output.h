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

  /// The location of a new file in the partition. `ending` is a suffix such as ".parquet".
  std::string next(int spec_id, const iceberg::Partition& partition, std::string_view ending);
  /// The location of a new file that belongs to no single partition.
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
  /// `file` gives the path and the content type. `schema` must outlive this. `dictionaries` says which leaves get one.
  ParquetOutput(const Context& context, const iceberg::Table& table, iceberg::DataFile file,
                const ParquetSchema& schema, const std::vector<bool>& dictionaries);
  ~ParquetOutput();

  /// A primitive top-level column may be a dictionary array. A row group's size is checked only between writes.
  void write(const exec::Batch& batch);
  void end_row_group();
  /// Appends a row group that copyable_groups() gave. No rows can be written after it, and the file has no page index.
  void copy(const RowGroupSource& source, int group);
  /// The file's size so far, with an estimate for what is not yet compressed.
  [[nodiscard]] std::int64_t size_bytes() const;

  /// Completes the file, and returns it with its row count, size and split offsets.
  iceberg::DataFile finish();
  /// The compressed size of each leaf column. Call it after finish().
  [[nodiscard]] std::vector<std::int64_t> leaf_bytes() const;

  static std::int64_t row_group_bytes(const iceberg::TableMetadata& metadata, iceberg::FileContent content);
  /// The row groups of `source` that a data file of this schema could take without decoding them.
  static std::vector<RowGroupRange> copyable_groups(const iceberg::TableMetadata& metadata, const ParquetSchema& schema,
                                                    const RowGroupSource& source);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace floeline::data
