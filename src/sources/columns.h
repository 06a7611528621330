#pragma once

// The columns of files and records, which have `unknown` wherever no value has shown a type.

#include <span>

#include "base/json/json.h"
#include "iceberg/types/schema.h"

namespace floeline::sources {

Json columns_to_json(std::vector<iceberg::Field> columns);
/// Its fields have no ids.
std::vector<iceberg::Field> columns_from_json(const Json& json);

/// The type that rows have: string in place of `unknown`.
iceberg::Type with_text_for_unknown(iceberg::Type type);

/// Whether any of the `earlier` columns has another type among the `later` ones.
bool has_retyped_column(std::span<const iceberg::Field> earlier, std::span<const iceberg::Field> later);

}  // namespace floeline::sources
