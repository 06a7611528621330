#pragma once

#include "iceberg/planning/scan_plan.h"

namespace floeline::iceberg {

/// A data file whose live rows may differ between two snapshots. A snapshot without the file has no list of deletes.
struct ChangedFile {
  DataFile file;
  std::optional<DeleteFiles> deletes_before;
  std::optional<DeleteFiles> deletes_after;
  /// The piece of the snapshot range that the change belongs to; see plan_changes(). A piece's files are adjacent.
  int piece = 0;
};

/// The files whose added and removed rows sum to the difference between two snapshots. Null is the empty table.
///
/// A `replace` snapshot changes no row, so it is skipped and splits the range into pieces; a file can appear once in
/// each piece. If snapshots in between have expired, or `from` is no ancestor of `to`, the two ends are compared
/// directly. Manifests that both ends of a piece share are read only if an added or removed delete may apply to their
/// files. As for plan_scan(), `to` need not be in the metadata yet.
std::vector<ChangedFile> plan_changes(const Context& context, const Table& table, const Snapshot* from,
                                      const Snapshot* to);

}  // namespace floeline::iceberg
