#pragma once

#include "maintenance/compaction/compaction.h"

namespace floeline::maintenance {

/// Moves the files of earlier partition specs into the table's present one, a group in each commit. A group whose rows
/// change meanwhile is left for the next time.
CompactionResult repartition(const Context& context, Subject& subject, const CompactionOptions& options);

}  // namespace floeline::maintenance
