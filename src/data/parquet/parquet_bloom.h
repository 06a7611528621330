#pragma once

#include "iceberg/planning/expression.h"

namespace parquet {
class ParquetFileReader;
}

namespace floeline::data {

/// False only if the row group's Bloom filters rule out the filter's equalities. `column_of` returns the Parquet column
/// that stores a field, if there is one whose values have the same units as the filter's.
bool passes_bloom_filters(parquet::ParquetFileReader& file, int group, const iceberg::Expression& filter,
                          const std::function<std::optional<int>(iceberg::FieldId)>& column_of);

}  // namespace floeline::data
