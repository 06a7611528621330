#pragma once

#include "cli/flags.h"
#include "lifecycle/alter.h"
#include "lifecycle/drop.h"
#include "lifecycle/erasure/erase.h"

namespace floeline::cli {

// The flags of `alter`, `drop` and `erase`.

void add_alter(Flags& flags, lifecycle::AlterCommand& alter);
void add_drop(Flags& flags, lifecycle::DropCommand& drop);
void add_erase(Flags& flags, lifecycle::EraseCommand& erase);

/// From NAME:TYPE.
iceberg::Field field_of(Text text, std::string_view flag);

}  // namespace floeline::cli
