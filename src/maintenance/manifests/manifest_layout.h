#pragma once

// Which manifests need rewriting, and into what. Pure: it sees only where partitions lie and what their entries weigh.
// Planning again on a plan's outcome finds nothing to do.

#include <cstdint>
#include <span>
#include <vector>

namespace floeline::maintenance {

/// The live entries that one manifest has in one partition. A weight is bytes before compression.
struct ManifestShare {
  /// The partition's place in their order.
  std::uint32_t partition = 0;
  std::uint32_t manifest = 0;
  std::int64_t weight = 0;

  auto operator<=>(const ManifestShare&) const = default;
};

struct ManifestShape {
  /// By partition. Never empty.
  std::vector<ManifestShare> shares;
  std::int64_t length_bytes = 0;
  /// Much of it is dead entries, or some of it unwanted statistics.
  bool is_wasteful = false;
  /// Its dead entries widen the range of partitions that the manifest list gives for it.
  bool has_dead_partitions = false;
};

/// The shares of each new manifest, in the order of their partitions. A manifest's shares are all there, or none is.
using ManifestLayout = std::vector<std::vector<ManifestShare>>;

/// For manifests of one spec and kind of content, numbered by their places.
ManifestLayout one_manifest_per_partition(std::span<const ManifestShape> manifests);

/// Full manifests whose ranges of partitions do not overlap, and at most one small one that lies across them. Late
/// files gather in that one, so that a few of them do not cause all the others to be rewritten.
ManifestLayout clustered_manifests(std::span<const ManifestShape> manifests, std::int64_t target_size_bytes);

}  // namespace floeline::maintenance
