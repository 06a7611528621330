#pragma once

#include "lifecycle/report.h"
#include "maintenance/rewrite.h"
#include "pipeline/environment.h"

namespace floeline::lifecycle {

struct DropCommand {
  config::TableRef table;
  /// Deletes the files too.
  bool purges = false;
  Consent consent = Consent::None;
};

/// Drops a view, or a table, the tables beside it, its pins on other tables and its history of runs. The table itself
/// goes last, so that the same command finishes after a failure.
Report drop(const pipeline::Environment& environment, const DropCommand& command);

/// One table alone. Its files go only where nothing else can need them.
void drop_table(const Context& context, maintenance::Subject& subject, bool purges);

}  // namespace floeline::lifecycle
