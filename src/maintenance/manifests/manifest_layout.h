#pragma once

// Decides which manifests to rewrite, and into what. It does no I/O, and sees only which partitions each manifest holds
// and the size of their entries. Planning again on a plan's outcome finds nothing to do.

#include <cstdint>
#include <span>
#include <vector>

namespace floeline::maintenance {

/// The live entries that one manifest has in one partition. `weight` is their size in bytes before compression.
struct ManifestShare {
  /// The partition's index in the sorted list of partitions.
  std::uint32_t partition = 0;
  std::uint32_t manifest = 0;
  std::int64_t weight = 0;

  auto operator<=>(const ManifestShare&) const = default;
};

struct ManifestShape {
  /// The manifest's shares, sorted by partition. Never empty.
  std::vector<ManifestShare> shares;
  std::int64_t length_bytes = 0;
  /// Whether much of the manifest is deleted entries, or it has statistics that are no longer wanted.
  bool is_wasteful = false;
  /// Whether it has partitions with only deleted entries, which can widen its range in the manifest list.
  bool has_dead_partitions = false;
};

/// The shares of each new manifest, in partition order. An old manifest's shares are either all included, or none is.
using ManifestLayout = std::vector<std::vector<ManifestShare>>;

/// Plans one manifest for each partition. `manifests` have one spec and kind of content, and are numbered by index.
ManifestLayout one_manifest_per_partition(std::span<const ManifestShape> manifests);

/// Plans full manifests whose ranges of partitions do not overlap, and at most one small manifest that spans them. Late
/// files gather in the small one, so that a few of them do not cause all the others to be rewritten.
ManifestLayout clustered_manifests(std::span<const ManifestShape> manifests, std::int64_t target_size_bytes);

}  // namespace floeline::maintenance
