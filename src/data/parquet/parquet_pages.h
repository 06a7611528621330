#pragma once

#include <parquet/metadata.h>
#include <parquet/properties.h>

#include "base/events.h"
#include "exec/rows.h"
#include "io/storage.h"

namespace floeline::data {

/// Decodes a few scattered rows of a Parquet file, using its offset index to read only the pages that hold them. A
/// nested column, or one with no index, is decoded whole.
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
  /// Returns an array for each field. `rows` are relative to the start of the row group, and must ascend.
  [[nodiscard]] std::vector<exec::Array> read(int group, std::span<const std::int64_t> rows,
                                              std::int64_t batch_rows) const;
};

io::ByteRange bytes_of_chunk(const parquet::ColumnChunkMetaData& chunk);

}  // namespace floeline::data
