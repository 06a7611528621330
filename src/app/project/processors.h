#pragma once

#include <span>

#include "app/host.h"
#include "config/pipeline.h"

namespace floeline::app {

/// Calls `prepare` unless the pipeline has a fault. What that throws becomes its fault.
void unless_faulty(config::Pipeline& pipeline, const std::function<void()>& prepare);

/// Gives each target the processor that it names, and the identifier and audits that the processor declares. A pipeline
/// whose processor cannot be loaded gets a fault.
void load_processors(const Host& host, std::span<config::Pipeline> pipelines, bool runs_on_spark);

}  // namespace floeline::app
