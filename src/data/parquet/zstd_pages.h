#pragma once

#include <parquet/column_reader.h>

namespace floeline::data {

/// Decompresses Zstandard pages, which `stored` gives as they are in the file. Each lasts until the next is read.
///
/// Arrow starts zstd anew for every page, and zstd then asks the processor what it can do. In a virtual machine that
/// takes as long as a small page does to decompress.
std::unique_ptr<parquet::PageReader> decompress_zstd_pages(std::unique_ptr<parquet::PageReader> stored);

}  // namespace floeline::data
