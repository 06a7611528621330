#pragma once

// How a new snapshot changes the manifests that it takes over from its parent.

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

/// What remove_files() made of each manifest. With it, another attempt at the same snapshot reads only the new ones.
struct RemovalMemo {
  struct Outcome {
    iceberg::ManifestFile source;
    std::vector<iceberg::DataFile> removed;
    /// None if nothing was removed.
    Manifests replacements;
  };

  /// The identities of the files that were to be removed.
  std::unordered_set<std::string> listed;
  std::unordered_map<std::string, Outcome> by_path;
};

/// In the name of a manifest whose entries maintenance has put together by partition. A manifest list has no other
/// place to say so. Commits pass it on to the manifest's successor, and merge such a manifest with no other.
constexpr std::string_view kArrangedMark = "-arranged";

/// Replaces the manifests that hold a removed file with ones that mark it deleted. Returns those files without their
/// statistics, among them the deletes that went with a removed data file.
std::vector<iceberg::DataFile> remove_files(const Draft& draft, const FileChanges& changes, Manifests& manifests,
                                            RemovalMemo& memo);

/// Merges neighbours of one spec and kind of content up to the target size, as Iceberg's Java library does. The
/// manifests come newest first, and the newest run waits until it has `commit.manifest.min-count-to-merge`.
Manifests merge_manifests(const Draft& draft, Manifests manifests);

}  // namespace floeline::commit
