#pragma once

#include <parquet/metadata.h>
#include <parquet/properties.h>

#include "base/events.h"
#include "exec/rows.h"
#include "io/storage.h"

namespace floeline::data {

/// Decodes a few scattered rows of a Parquet file from just the pages that hold them, which its offset index tells.
/// A nested column, or one with no index, is decoded whole.
struct ScatteredRowReader {
  std::shared_ptr<io::InputFile> input;
  Events& events;
  std::shared_ptr<parquet::FileMetaData> footer;
  parquet::ReaderProperties properties = parquet::ReaderProperties();
  parquet::ArrowReaderProperties decoding = parquet::ArrowReaderProperties();
  /// For each top-level field to read, its selected leaves' column numbers.
  std::vector<std::vector<int>> fields;

  /// Whether any page of the row group could be skipped.
  [[nodiscard]] bool can_skip_pages(int group) const;
  /// An array for each field. `rows` count from the row group's first, and ascend.
  [[nodiscard]] std::vector<exec::Array> read(int group, std::span<const std::int64_t> rows,
                                              std::int64_t batch_rows) const;
};

io::ByteRange bytes_of_chunk(const parquet::ColumnChunkMetaData& chunk);

}  // namespace floeline::data
