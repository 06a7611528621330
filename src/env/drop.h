#pragma once

#include "lifecycle/drop.h"
#include "pipeline/environment.h"

namespace floeline::env {

/// Under --env, drops every table of the default catalog that has the environment's mark, with its own files. Otherwise
/// as lifecycle::drop().
lifecycle::Report drop_table_or_env(const pipeline::Environment& environment, const lifecycle::DropCommand& command);

/// Drops one of the environment's tables and the tables beside it, as far as they exist.
void drop_with_sides(const pipeline::Environment& environment, const config::TableRef& name);

}  // namespace floeline::env
