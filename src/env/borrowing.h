#pragma once

// An environment's table begins as production's own snapshot, with the same files and the same state, so that its first
// run has only the change to do. Nothing holds those files for it, since it may write nothing to production.

#include <string>

#include "config/pipeline.h"
#include "pipeline/environment.h"

namespace floeline::env {

/// Production's name for one of the environment's tables.
config::TableRef in_production(const config::Catalogs& catalogs, config::TableRef table);

/// Whether the environment's table, or one beside it, began with files that production may since have deleted.
bool has_lost_files(config::Catalogs& catalogs, const config::TableRef& name, const iceberg::Table& table);

/// Makes the pipeline's target, which does not exist, and the tables beside it from production's. False if there are
/// none to start from, or the catalog does not allow it; some of those beside it may then be left.
bool borrow(const pipeline::Environment& environment, const config::Pipeline& pipeline, const config::TableRef& target);

}  // namespace floeline::env
