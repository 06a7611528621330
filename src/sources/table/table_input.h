#pragma once

#include "sources/table/table_reader.h"

namespace floeline::sources {

/// One target's reading of a table, from its own offset up to the reader's snapshot. The reader must outlive it.
std::unique_ptr<Input> open_table_input(ReadContext& reading, TableReader& reader, TargetInfoPtr target, Use use);

}  // namespace floeline::sources
