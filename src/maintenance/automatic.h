#pragma once

// The maintenance that a table's writers do unasked. What is due follows from the table's metadata alone, so a run that
// finds nothing due makes no request, and it does not matter which process or machine comes next.

#include "maintenance/maintain.h"

namespace floeline::maintenance {

/// Gives a table that Floeline creates the properties that keep it bounded, unless they are set. Throws Config for a
/// wrong one.
void make_self_maintaining(iceberg::TableDefinition& definition, const catalog::Abilities& abilities);

struct DueWork {
  std::set<Step> steps;
  /// An empty snapshot, which repeats the pipelines' states.
  bool needs_snapshot = false;
  /// The retention that the options ask for is not yet the table's.
  bool needs_properties = false;
  /// So many snapshots wait to be thinned that expiry should not wait for anything else.
  bool is_expiry_overdue = false;

  [[nodiscard]] bool empty() const { return steps.empty() && !needs_snapshot && !needs_properties; }
};

/// Of `options`, only the steps that it allows and its retention count. Throws Config for a wrong table property.
DueWork find_due_work(const Subject& subject, std::int64_t now_ms, const MaintenanceOptions& options);

/// Does what is due on the table as it was last seen. An Error is returned in the result.
MaintenanceResult maintain_if_due(const Context& context, Subject& subject, MaintenanceOptions options);

/// For a table that is about to be read by its changes. A service expires snapshots by their age, so an old one that is
/// still current would go as soon as the next came. This puts an empty one after it. True if the table may have moved.
bool renew_head(const Context& context, Subject subject);

/// As maintain_if_due(), for a table that only Floeline reads, and needs for `kept_ms` at most. A failure is a warning.
void maintain_own_table(const Context& context, Subject subject, std::int64_t kept_ms);

}  // namespace floeline::maintenance
