#pragma once

#include <set>

#include "maintenance/rewrite.h"

namespace floeline::lifecycle {

/// The start of the names of an erasure's own pins.
constexpr std::string_view kErasurePinPrefix = "floeline-pin-erase-";

struct ForcedExpiryOptions {
  bool deletes_files = true;
  bool is_dry_run = false;
};

struct ForcedExpiry {
  std::int64_t snapshots = 0;
  std::int64_t files = 0;
  /// Those that lie outside the table's folders, and stay.
  std::int64_t foreign_files = 0;
  /// Others' refs to snapshots that should have gone.
  std::vector<std::string> refs_in_the_way;
};

/// Expires the chosen snapshots whatever their age, with the erasure's pins and the staging branches that keep them,
/// and deletes the files that only they reach. Those are noted first, so that a later call finishes what this began.
ForcedExpiry expire_now(const Context& context, maintenance::Subject& subject,
                        const std::function<std::set<iceberg::SnapshotId>(const iceberg::Table&)>& choose,
                        const ForcedExpiryOptions& options);

}  // namespace floeline::lifecycle
