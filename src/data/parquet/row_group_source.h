#pragma once

#include "base/context.h"
#include "data/parquet/parquet_schema.h"
#include "iceberg/types/value.h"
#include "io/storage.h"

namespace parquet {
class FileMetaData;
class RowGroupMetaData;
class RowGroupMetaDataBuilder;
class WriterProperties;
}  // namespace parquet

namespace floeline::data {

/// A row group, and the positions of its rows in its file.
struct RowGroupRange {
  int index = 0;
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t bytes = 0;
};

/// What a row group's footer says of one column. The bounds are NULL if every value is.
struct ChunkSummary {
  std::int64_t null_count = 0;
  iceberg::Value least;
  iceberg::Value greatest;
};

/// A Parquet file whose row groups may be copied into another without being decoded.
class RowGroupSource {
 public:
  RowGroupSource(const Context& context, io::Storage& storage, std::string path);
  ~RowGroupSource();

  [[nodiscard]] std::int64_t row_count() const;
  [[nodiscard]] int group_count() const;
  /// The row groups that are stored as they would be written now: with the same columns, ids and codec, in encodings
  /// that every reader knows, and with no lineage left to inherit.
  [[nodiscard]] std::vector<RowGroupRange> stored_like(const ParquetSchema& schema,
                                                       const parquet::WriterProperties& properties) const;
  /// The column's statistics in one row group, or nothing if Parquet's are missing or cannot serve as Iceberg's.
  [[nodiscard]] std::optional<ChunkSummary> summarize(int group, int column, const Leaf& leaf) const;

  /// Appends the group's column chunks to `output`, one after another.
  void copy(int group, io::OutputFile& output) const;
  [[nodiscard]] const std::shared_ptr<parquet::FileMetaData>& footer() const { return footer_; }

 private:
  const Context& context_;
  std::string path_;
  std::shared_ptr<io::InputFile> input_;
  std::shared_ptr<parquet::FileMetaData> footer_;
};

/// Adds a row group's metadata to a new footer. If it was copied, its column chunks lie end to end from `offset`.
void describe_row_group(const parquet::RowGroupMetaData& group, std::optional<std::int64_t> offset, int ordinal,
                        const parquet::WriterProperties& properties, parquet::RowGroupMetaDataBuilder& builder);

/// Where a row group's first column chunk starts.
std::int64_t start_of(const parquet::RowGroupMetaData& group);

}  // namespace floeline::data
