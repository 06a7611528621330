#pragma once

// The results of `maintain`, `doctor` and `relocate` as text and as JSON; see views.h.

#include "app/maintain_command.h"
#include "app/relocate_command.h"

namespace floeline::cli {

/// The error is not part of the text: that goes to standard error.
std::string as_text(const maintenance::MaintenanceResult& result);
std::string as_text(const app::DoctorReport& report);
std::string as_text(const app::RelocateReport& report);

std::string as_json(const maintenance::MaintenanceResult& result);
std::string as_json(const app::DoctorReport& report);
std::string as_json(const app::RelocateReport& report);

}  // namespace floeline::cli
