#pragma once

#include "maintenance/compaction/compaction_write.h"

namespace floeline::maintenance::compacting {

struct Committed {
  /// Every count is filled in except `partitions`.
  CompactionResult counts;
  /// The partitions that changed, by index in the group.
  std::set<std::size_t> partitions;
};

/// Commits as much of the written plan as is still valid on main, usually in one snapshot. It deletes unused new files
/// only if it never sent them to the catalog.
Committed commit_plan(const Context& context, Subject& subject, const Plan& plan, const Written& written,
                      GroupFiles& files);

}  // namespace floeline::maintenance::compacting
