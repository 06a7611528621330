#pragma once

#include "exec/rows.h"
#include "iceberg/types/schema.h"

namespace floeline::data {

/// Stored rows in the types that their columns have come to have. Each of `fields` takes its values from the columns
/// that `places` lists for it, of which at most one holds a value in any row. Besides what a Conformer converts, any
/// primitive can become text, and text that holds no value can become nested. A value that does not fit throws Input,
/// naming `place`.
exec::RowSourcePtr retyped_rows(
    exec::RowSourcePtr rows, std::vector<iceberg::Field> fields, std::vector<std::vector<int>> places,
    std::string place,
    std::string hint = "Declare the type that the column is to have, under columns: or with --column.");
/// The same, where each field has the column in its own place.
exec::RowSourcePtr retyped_in_place(exec::RowSourcePtr rows, std::vector<iceberg::Field> fields, std::string place,
                                    std::string hint);

}  // namespace floeline::data
