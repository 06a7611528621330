#pragma once

// The result of `status` as text and as JSON; see views.h.

#include "observability/status.h"

namespace floeline::cli {

std::string as_text(const observability::PipelineStatus& status);
std::string as_json(const observability::PipelineStatus& status);

}  // namespace floeline::cli
