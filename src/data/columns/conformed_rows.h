#pragma once

#include <string>
#include <vector>

#include "exec/rows.h"
#include "iceberg/types/schema.h"

namespace floeline::data {

enum class Misfits : std::uint8_t { Fail, AreLeftOut };

/// The rows through a Conformer, whose errors are said to be at `place`.
exec::RowSourcePtr conformed_rows(exec::RowSourcePtr rows, const std::vector<iceberg::Field>& fields,
                                  const std::string& place, Misfits misfits = Misfits::Fail);

}  // namespace floeline::data
