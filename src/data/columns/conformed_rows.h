#pragma once

#include <string>
#include <vector>

#include "exec/rows.h"
#include "iceberg/types/schema.h"

namespace floeline::data {

enum class Misfits : std::uint8_t { Fail, AreLeftOut };

/// The rows, converted to `fields` by a Conformer. Its errors name `place` as where they happened.
exec::RowSourcePtr conformed_rows(exec::RowSourcePtr rows, const std::vector<iceberg::Field>& fields,
                                  const std::string& place, Misfits misfits = Misfits::Fail);

}  // namespace floeline::data
