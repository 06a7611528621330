#pragma once

#include "base/context.h"
#include "commit/manifest_rewrite.h"
#include "iceberg/manifests/file_changes.h"
#include "iceberg/metadata/table.h"

namespace floeline::commit {

/// Makes a snapshot a `replace`: the same rows, in other files or manifests.
struct Rewrite {
  /// The sequence number that added data files get instead of the new snapshot's, so that concurrent equality deletes
  /// still apply to them. If it is set, an added delete file that has a sequence number keeps its own.
  std::optional<std::int64_t> data_sequence_number;
  /// Optional. Turns the parent's manifests into the new snapshot's.
  std::function<Manifests(const Draft&, Manifests)> arrange_manifests;
};

/// Writes the manifests and the manifest list of a snapshot. It commits nothing.
///
/// Untouched manifests are reused, and small ones are merged as the `commit.manifest*` properties say. One builder
/// serves every attempt of a commit, and reuses the manifests that it wrote for the same added files. Those contain the
/// snapshot's id, so the id is reused too, as in Java, unless the table already has a snapshot with it. A Rewrite
/// merges no manifests and keeps its id even if its added files change, so a retry costs only as much as others have
/// changed.
class SnapshotBuilder {
 public:
  explicit SnapshotBuilder(const Context& context);
  ~SnapshotBuilder();

  /// A child of `parent` (null for the first), with an unused id and the table's next sequence number and row id. Its
  /// operation is `append` if no row is removed, `delete` if none is added, else `overwrite`. Its summary has Java's
  /// counts and totals, and `summary` too. `schema` need not be in the metadata yet. Every removed file must be live.
  iceberg::Snapshot build(const iceberg::Table& table, const iceberg::Snapshot* parent, const iceberg::Schema& schema,
                          const FileChanges& changes, iceberg::Properties summary,
                          const std::optional<Rewrite>& rewrite = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace floeline::commit
