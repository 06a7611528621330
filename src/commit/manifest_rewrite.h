#pragma once

// How a new snapshot changes the manifests that it inherits from its parent.

#include <unordered_map>
#include <unordered_set>

#include "base/context.h"
#include "iceberg/manifests/file_changes.h"
#include "iceberg/manifests/manifest.h"
#include "iceberg/metadata/table.h"

namespace floeline::commit {

using iceberg::FileChanges;
using Manifests = std::vector<iceberg::ManifestFile>;

/// The snapshot being built. Its id and sequence number are set.
struct Draft {
  const Context& context;
  const iceberg::Table& table;
  const iceberg::Schema& schema;
  const iceberg::Snapshot& snapshot;
};

/// Caches what remove_files() did to each manifest, so that a retry of the same snapshot reads only new manifests.
struct RemovalMemo {
  struct Outcome {
    iceberg::ManifestFile source;
    std::vector<iceberg::DataFile> removed;
    /// The manifests that replace `source`. Empty if nothing was removed.
    Manifests replacements;
  };

  /// The identities of the files that were to be removed.
  std::unordered_set<std::string> listed;
  std::unordered_map<std::string, Outcome> by_path;
};

/// Marks the file name of a manifest whose entries maintenance has grouped by partition, since a manifest list has no
/// field for that. Commits keep the mark when they rewrite such a manifest, and never merge it with another.
constexpr std::string_view kArrangedMark = "-arranged";

/// Replaces the manifests that hold a removed file with ones that mark it deleted. Returns the removed files without
/// their statistics, including the delete files that referred only to a removed data file.
std::vector<iceberg::DataFile> remove_files(const Draft& draft, const FileChanges& changes, Manifests& manifests,
                                            RemovalMemo& memo);

/// Writes again the manifests that have entries of deleted files, without those.
Manifests without_deleted_entries(const Draft& draft, Manifests manifests);

/// Merges adjacent manifests of one spec and kind of content up to the target size, as Iceberg's Java library does.
/// `manifests` are newest first. The newest group is merged only once it has `commit.manifest.min-count-to-merge`.
Manifests merge_manifests(const Draft& draft, Manifests manifests);

}  // namespace floeline::commit
