#pragma once

#include "data/parquet/parquet_pages.h"

namespace floeline::data {

/// Reads any field of a row group through Arrow's reader, which decodes `batch_rows` at a time, wanted or not. `leaves`
/// are the field's selected columns. Only a field with one leaf may have chosen pages.
std::unique_ptr<ColumnCursor> open_arrow_column(const OpenParquet& file, const parquet::ArrowReaderProperties& decoding,
                                                int group, const std::vector<int>& leaves, PagePlan plan,
                                                std::int64_t batch_rows);

}  // namespace floeline::data
