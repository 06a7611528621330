#pragma once

// What the page shows of a table. Each throws NotFound if the table does not exist.

#include "base/json/json.h"
#include "config/pipeline.h"
#include "pipeline/environment.h"

namespace floeline::ui {

/// Its diagnosis, with its indexes.
Json health_of(const pipeline::Environment& environment, const config::TableRef& name);
/// Its latest snapshots.
Json history_of(const pipeline::Environment& environment, const config::TableRef& name);
/// How many rows were set aside for it, and the latest of them.
Json quarantine_of(const pipeline::Environment& environment, const config::TableRef& name);

}  // namespace floeline::ui
