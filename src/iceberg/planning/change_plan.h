#pragma once

#include "iceberg/planning/scan_plan.h"

namespace floeline::iceberg {

/// A data file whose live rows may differ between two snapshots. It is absent from a side that has no deletes list.
struct ChangedFile {
  DataFile file;
  std::optional<DeleteFiles> deletes_before;
  std::optional<DeleteFiles> deletes_after;
  /// Which piece of the range it belongs to. A piece's files come together.
  int piece = 0;
};

/// The files whose rows, added and removed, sum to the difference between two snapshots. Null is the empty table.
///
/// A `replace` snapshot changes no row, so the range is cut there and nothing is planned for it; a file can then appear
/// once for each piece. Where snapshots in between have expired, or `from` is no ancestor of `to`, the two ends are
/// compared directly. Manifests that both ends of a piece share are read only if a changed delete may reach into them.
/// As for plan_scan(), `to` need not be in the metadata yet.
std::vector<ChangedFile> plan_changes(const Context& context, const Table& table, const Snapshot* from,
                                      const Snapshot* to);

}  // namespace floeline::iceberg
