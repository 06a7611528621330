#pragma once

#include "base/context.h"
#include "config/pipeline.h"

namespace floeline::pipeline {

/// Runs one `given`/`expect` fixture on a catalog in memory. Gives what went wrong, or nothing if it passed.
std::optional<std::string> run_fixture(const Context& context, const config::Pipeline& pipeline,
                                       const config::Fixture& fixture);

}  // namespace floeline::pipeline
