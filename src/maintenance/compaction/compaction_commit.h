#pragma once

#include "maintenance/compaction/compaction_write.h"

namespace floeline::maintenance::compacting {

struct Committed {
  /// All but the count of partitions.
  CompactionResult counts;
  /// The places of the partitions that changed.
  std::set<std::size_t> partitions;
};

/// Commits as much of the written plan as still holds on main, usually in one snapshot. It removes the new files that
/// it never offered to the catalog, and no others.
Committed commit_plan(const Context& context, Subject& subject, const Plan& plan, const Written& written,
                      GroupFiles& files);

}  // namespace floeline::maintenance::compacting
