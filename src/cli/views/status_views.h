#pragma once

// As in views.h, for `status`.

#include "observability/status.h"

namespace floeline::cli {

std::string as_text(const observability::PipelineStatus& status);
std::string as_json(const observability::PipelineStatus& status);

}  // namespace floeline::cli
