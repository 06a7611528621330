#pragma once

#include <span>

#include "exec/rows.h"
#include "iceberg/types/schema.h"

namespace floeline::pipeline {

/// The Iceberg columns of rows that are to be written, without ids. A type that Arrow or SQL cannot tell from the one
/// in `stored`, which may be null, is that one, and so is an untyped NULL. `passed_on` are source columns that may be
/// among the rows, and keep their own types. With `applies_changes`, `_change_type` is left out.
iceberg::Schema columns_of(const arrow::Schema& rows, const iceberg::Schema* stored,
                           std::span<const iceberg::Field> passed_on, int format_version, bool applies_changes);

}  // namespace floeline::pipeline
