#pragma once

#include <optional>

#include "iceberg/types/value.h"

namespace floeline::sql {

/// A constant of the syntax tree as a value of `type`, if DuckDB compares a column of that type with exactly that
/// value.
std::optional<iceberg::Value> exact_constant(const Json& expression, const iceberg::Type& type);

}  // namespace floeline::sql
