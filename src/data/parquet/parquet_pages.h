#pragma once

// Reading only some pages of a column chunk, by its offset index.

#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include "data/parquet/cursors/column_cursor.h"
#include "io/storage.h"

namespace floeline::data {

/// A Parquet file whose footer has been read.
struct OpenParquet {
  std::shared_ptr<arrow::io::RandomAccessFile> bytes;
  parquet::ReaderProperties properties;
  std::shared_ptr<parquet::FileMetaData> footer;

  [[nodiscard]] std::shared_ptr<arrow::Buffer> read(io::ByteRange range) const;
};

struct IndexedPage {
  io::ByteRange bytes;
  RowRange rows;
};

/// What to read of a column chunk.
struct PagePlan {
  /// With the dictionary, if there is one. Empty to read the whole chunk.
  std::vector<io::ByteRange> pages;
  /// The rows of each of those data pages, or of the whole chunk.
  std::vector<RowRange> runs;
};

io::ByteRange bytes_of_chunk(const parquet::ColumnChunkMetaData& chunk);
/// Empty if there is no such index.
io::ByteRange bytes_of_index(const std::optional<parquet::IndexLocation>& index);

/// The data pages of a chunk that holds `rows` and has an offset index. None if the index does not fit the chunk, as
/// those of some writers do not: the chunk can still be read whole.
std::vector<IndexedPage> read_offset_index(const OpenParquet& file, const parquet::ColumnChunkMetaData& chunk,
                                           RowRange rows);

/// There must be at least one page.
PagePlan choose_pages(const parquet::ColumnChunkMetaData& chunk, std::span<const IndexedPage> pages,
                      const std::function<bool(RowRange)>& is_wanted);

/// Gives the chosen pages as if they were the whole chunk.
std::unique_ptr<parquet::PageReader> open_pages(const OpenParquet& file, const parquet::ColumnChunkMetaData& chunk,
                                                const parquet::ColumnDescriptor& column, PagePlan plan);

/// Parquet's reader of the file, which sees only the plan's pages of any chunk that it opens.
std::unique_ptr<parquet::ParquetFileReader> open_reader(const OpenParquet& file, PagePlan plan = {});

}  // namespace floeline::data
