#pragma once

// The results of `alter`, `drop` and `erase` as text and as JSON; see views.h.

#include "lifecycle/erasure/erase.h"
#include "lifecycle/report.h"

namespace floeline::cli {

std::string as_text(const lifecycle::Report& report);
std::string as_text(const lifecycle::EraseReport& report);

std::string as_json(const lifecycle::Report& report);
std::string as_json(const lifecycle::EraseReport& report);

}  // namespace floeline::cli
