#pragma once

#include "app/maintain_command.h"
#include "cli/flags.h"

namespace floeline::cli {

// The flags of `maintain` and `doctor`.

void add_maintain(Flags& flags, app::MaintainCommand& maintain);
void add_doctor(Flags& flags, app::DoctorCommand& doctor);

}  // namespace floeline::cli
