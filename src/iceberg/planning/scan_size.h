#pragma once

#include "base/context.h"
#include "iceberg/metadata/table.h"
#include "iceberg/planning/expression.h"

namespace floeline::iceberg {

struct ScanSize {
  std::int64_t files = 0;
  std::int64_t bytes = 0;
  /// Deleted ones included.
  std::int64_t rows = 0;
  /// For each of the columns asked for. Where a manifest does not say, a column takes an even share of its file.
  std::vector<std::int64_t> column_bytes;
};

/// The data files that plan_scan() would give, counted without holding them.
ScanSize measure_scan(const Context& context, const Table& table, const Snapshot* snapshot, const Schema& schema,
                      const Expression& filter, std::span<const FieldId> columns = {});

}  // namespace floeline::iceberg
