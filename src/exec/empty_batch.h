#pragma once

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "exec/arrow_status.h"
#include "exec/rows.h"

namespace floeline::exec {

/// A batch with no rows. Arrow's own MakeEmpty() fails on a UUID within a list, a map or a struct.
inline Batch empty_batch(const SchemaPtr& schema) {
  std::vector<Array> columns;
  for (const auto& field : schema->fields()) {
    columns.push_back(unwrap(arrow::MakeArrayOfNull(field->type(), 0)));
  }
  return arrow::RecordBatch::Make(schema, 0, std::move(columns));
}

}  // namespace floeline::exec
