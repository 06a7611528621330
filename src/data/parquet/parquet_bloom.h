#pragma once

#include "iceberg/planning/expression.h"

namespace parquet {
class ParquetFileReader;
}

namespace floeline::data {

/// False only if the row group's Bloom filters rule out the filter's equalities. `column_of` gives the column that
/// stores a field in the filter's own units, if any does.
bool passes_bloom_filters(parquet::ParquetFileReader& file, int group, const iceberg::Expression& filter,
                          const std::function<std::optional<int>(iceberg::FieldId)>& column_of);

}  // namespace floeline::data
