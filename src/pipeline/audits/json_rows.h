#pragma once

#include <string>

#include "exec/rows.h"
#include "iceberg/types/schema.h"

namespace floeline::pipeline {

/// The inverse of data::append_json(), which changes no value. Fields are found by name, and a missing one is NULL.
/// Throws Corrupt if a row is not JSON, or a value is not of its field's type.
exec::Batch rows_from_json(std::span<const std::string> rows, const std::vector<iceberg::Field>& fields);

/// The rows, each as data::append_json() gives it.
std::vector<std::string> rows_as_json(const exec::RowSource& rows);

}  // namespace floeline::pipeline
