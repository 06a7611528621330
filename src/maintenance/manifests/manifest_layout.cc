#include "maintenance/manifests/manifest_layout.h"

#include <algorithm>
#include <map>

namespace floeline::maintenance {
namespace {

using Shares = std::vector<ManifestShare>;

std::int64_t weight_of(std::span<const ManifestShare> shares) {
  return std::ranges::fold_left(shares, std::int64_t{0},
                                [](std::int64_t sum, const ManifestShare& share) { return sum + share.weight; });
}

Shares sorted_shares(std::span<const ManifestShape* const> manifests) {
  Shares shares;
  for (const ManifestShape* manifest : manifests) {
    shares.insert(shares.end(), manifest->shares.begin(), manifest->shares.end());
  }
  std::ranges::sort(shares);
  return shares;
}

/// Rewriting changes an entry's weight a little, so the thresholds lie a factor of two from the sizes that are written.
class Clustering {
 public:
  Clustering(std::span<const ManifestShape> manifests, std::int64_t target_size_bytes)
      // Manifests compress by a factor of four or more, and the largest that is written weighs twice the capacity.
      : target_size_bytes_(std::clamp<std::int64_t>(target_size_bytes, 1, std::int64_t{1} << 40)),
        capacity_(2 * target_size_bytes_) {
    for (const ManifestShape& manifest : manifests) {
      (weight_of(manifest.shares) < capacity_ / 4 ? small_ : full_).push_back(&manifest);
    }
    std::ranges::stable_sort(full_, {}, [](const auto* each) { return std::pair(first(each), last(each)); });
  }

  ManifestLayout plan() {
    take_misplaced_full();
    const bool takes_full = !taken_.empty();
    take_loose_small();
    if (!takes_full) {
      if (taken_.size() <= 1 && std::ranges::none_of(taken_, &ManifestShape::is_wasteful)) {
        return {};
      }
      if (Shares shares = sorted_shares(taken_); weight_of(shares) < capacity_ / 8) {
        return {std::move(shares)};
      }
    }
    take_those_in_the_way();
    return cut(sorted_shares(taken_));
  }

 private:
  using Manifests = std::vector<const ManifestShape*>;

  static std::uint32_t first(const ManifestShape* manifest) { return manifest->shares.front().partition; }
  static std::uint32_t last(const ManifestShape* manifest) { return manifest->shares.back().partition; }

  /// The gap between full manifests in which a partition lies: how many kept ones end at or before it.
  [[nodiscard]] std::size_t gap_of(std::uint32_t partition) const {
    return std::ranges::upper_bound(full_, partition, {}, last) - full_.begin();
  }

  [[nodiscard]] bool is_inside_next_full(std::uint32_t partition) const {
    const std::size_t gap = gap_of(partition);
    return gap < full_.size() && first(full_[gap]) < partition;
  }

  void take_if(Manifests& manifests, const std::vector<bool>& is_taken) {
    Manifests left;
    for (std::size_t i = 0; i < manifests.size(); ++i) {
      (is_taken[i] ? taken_ : left).push_back(manifests[i]);
    }
    manifests = std::move(left);
  }

  [[nodiscard]] bool is_oversized(const ManifestShape& manifest) const {
    const std::int64_t indivisible = std::ranges::max(manifest.shares, {}, &ManifestShare::weight).weight;
    return manifest.length_bytes > 2 * target_size_bytes_ && weight_of(manifest.shares) - indivisible > 4 * capacity_;
  }

  void take_misplaced_full() {
    std::vector<bool> is_taken(full_.size());
    std::uint32_t reached = 0;
    for (std::size_t i = 0; i < full_.size(); ++i) {
      const bool overlaps = first(full_[i]) < reached || (i + 1 < full_.size() && first(full_[i + 1]) < last(full_[i]));
      is_taken[i] = overlaps || full_[i]->is_wasteful || is_oversized(*full_[i]);
      reached = std::max(reached, last(full_[i]));
    }
    take_if(full_, is_taken);
  }

  /// A small manifest may stay if it is alone between two full ones.
  void take_loose_small() {
    const auto fits_a_gap = [&](const ManifestShape* manifest) {
      return gap_of(first(manifest)) == gap_of(last(manifest)) && !is_inside_next_full(last(manifest));
    };
    std::vector<int> in_gap(full_.size() + 1);
    for (const ManifestShape* manifest : small_) {
      in_gap[gap_of(first(manifest))] += fits_a_gap(manifest) ? 1 : 0;
    }
    std::vector<bool> is_taken;
    for (const ManifestShape* manifest : small_) {
      is_taken.push_back(manifest->is_wasteful || !fits_a_gap(manifest) || in_gap[gap_of(first(manifest))] > 1);
    }
    take_if(small_, is_taken);
  }

  /// Also takes the full manifests whose ranges hold a taken partition, and the small ones that share a gap with one.
  void take_those_in_the_way() {
    std::vector<bool> is_taken(full_.size());
    for (const ManifestShape* manifest : taken_) {
      for (const ManifestShare& share : manifest->shares) {
        if (is_inside_next_full(share.partition)) {
          is_taken[gap_of(share.partition)] = true;
        }
      }
    }
    take_if(full_, is_taken);

    std::vector<bool> is_filled(full_.size() + 1);
    for (const ManifestShape* manifest : taken_) {
      for (const ManifestShare& share : manifest->shares) {
        is_filled[gap_of(share.partition)] = true;
      }
    }
    is_taken.clear();
    for (const ManifestShape* manifest : small_) {
      is_taken.push_back(is_filled[gap_of(first(manifest))]);
    }
    take_if(small_, is_taken);
  }

  /// Cuts the shares into manifests, between partitions if possible. A short remainder joins the manifest before it.
  [[nodiscard]] ManifestLayout cut(const Shares& shares) const {
    std::vector<std::int64_t> left_in_gap(full_.size() + 1);
    for (const ManifestShare& share : shares) {
      left_in_gap[gap_of(share.partition)] += share.weight;
    }
    ManifestLayout layout;
    std::int64_t weight = 0;
    const ManifestShare* previous = nullptr;
    for (const ManifestShare& share : shares) {
      const std::size_t gap = gap_of(share.partition);
      const bool splits_partition = previous != nullptr && previous->partition == share.partition;
      const bool is_enough = weight >= (splits_partition ? capacity_ * 3 / 2 : capacity_);
      if (previous == nullptr || gap_of(previous->partition) != gap ||
          (is_enough && left_in_gap[gap] >= capacity_ / 2)) {
        layout.emplace_back();
        weight = 0;
      }
      layout.back().push_back(share);
      weight += share.weight;
      left_in_gap[gap] -= share.weight;
      previous = &share;
    }
    return layout;
  }

  std::int64_t target_size_bytes_;
  std::int64_t capacity_;
  /// The full and the small manifests that are kept so far, and those that are taken to be rewritten.
  Manifests full_;
  Manifests small_;
  Manifests taken_;
};

}  // namespace

ManifestLayout one_manifest_per_partition(std::span<const ManifestShape> manifests) {
  std::map<std::uint32_t, int> holders;
  for (const ManifestShape& manifest : manifests) {
    for (const ManifestShare& share : manifest.shares) {
      ++holders[share.partition];
    }
  }
  std::vector<const ManifestShape*> taken;
  for (const ManifestShape& manifest : manifests) {
    if (manifest.shares.size() > 1 || holders[manifest.shares.front().partition] > 1 || manifest.is_wasteful ||
        manifest.has_dead_partitions) {
      taken.push_back(&manifest);
    }
  }
  ManifestLayout layout;
  for (const ManifestShare& share : sorted_shares(taken)) {
    if (layout.empty() || layout.back().back().partition != share.partition) {
      layout.emplace_back();
    }
    layout.back().push_back(share);
  }
  return layout;
}

ManifestLayout clustered_manifests(std::span<const ManifestShape> manifests, std::int64_t target_size_bytes) {
  return Clustering(manifests, target_size_bytes).plan();
}

}  // namespace floeline::maintenance
