#pragma once

#include "base/context.h"
#include "iceberg/metadata/table.h"
#include "iceberg/planning/expression.h"

namespace floeline::iceberg {

struct ScanSize {
  std::int64_t files = 0;
  std::int64_t bytes = 0;
};

/// The data files that plan_scan() would give, counted without holding them.
ScanSize measure_scan(const Context& context, const Table& table, const Snapshot* snapshot, const Schema& schema,
                      const Expression& filter);

}  // namespace floeline::iceberg
