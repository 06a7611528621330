#include "maintenance/manifests/manifest_survey.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <unordered_set>

#include "iceberg/manifests/manifest_reader.h"
#include "maintenance/file_stage.h"
#include "maintenance/manifests/statistics.h"

namespace floeline::maintenance {
namespace {

class Surveyor {
 public:
  Surveyor(const Context& context, const iceberg::Table& table, const KeptStatistics& kept)
      : context_(context), table_(table), kept_(kept) {}

  ManifestSurvey survey(std::vector<iceberg::ManifestFile> manifests) {
    std::vector<ManifestShape> shapes(manifests.size());
    const auto location_of = [&](std::size_t i) {
      return manifests[i].may_hold_live_files() ? &manifests[i].path : nullptr;
    };
    run_file_stage(context_, table_, "Reading manifests", manifests.size(), location_of, [&](std::size_t i) {
      if (manifests[i].may_hold_live_files()) {
        shapes[i] = shape_of(manifests[i]);
      }
    });
    const std::vector<std::uint32_t> places = sort_partitions();
    for (std::size_t i = 0; i < manifests.size(); ++i) {
      if (shapes[i].shares.empty()) {
        survey_.empty_manifests.push_back(std::move(manifests[i]));
        continue;
      }
      for (ManifestShare& share : shapes[i].shares) {
        share.partition = places[share.partition];
        share.manifest = static_cast<std::uint32_t>(survey_.manifests.size());
      }
      std::ranges::sort(shapes[i].shares);
      survey_.manifests.push_back(std::move(manifests[i]));
      survey_.shapes.push_back(std::move(shapes[i]));
    }
    return std::move(survey_);
  }

 private:
  ManifestShape shape_of(const iceberg::ManifestFile& manifest) {
    ManifestShape shape{.length_bytes = manifest.length_bytes};
    std::unordered_map<std::string, ManifestShare> shares;
    std::unordered_set<std::string> dead_partitions;
    std::int64_t live_weight = 0;
    std::int64_t dead_weight = 0;
    iceberg::ManifestReader reader(context_, table_, manifest, {.all = kept_.has_value()});
    while (iceberg::ManifestEntry* entry = reader.next()) {
      std::string key = iceberg::partition_key(manifest.spec_id, entry->file.partition);
      std::int64_t weight = reader.entry_bytes();
      if (entry->status == iceberg::EntryStatus::Deleted) {
        dead_partitions.insert(std::move(key));
        dead_weight += weight;
        continue;
      }
      if (const double left = kept_ ? strip_statistics(entry->file, *kept_) : 1; left < 1) {
        weight = static_cast<std::int64_t>(static_cast<double>(weight) * left);
        shape.is_wasteful = true;
      }
      const auto [share, is_new] = shares.try_emplace(std::move(key));
      if (is_new) {
        share->second.partition = number_of(share->first, entry->file.partition);
      }
      share->second.weight += weight;
      live_weight += weight;
    }
    shape.shares.reserve(shares.size());
    for (const auto& [key, share] : shares) {
      shape.shares.push_back(share);
      dead_partitions.erase(key);
    }
    shape.is_wasteful |= dead_weight > live_weight / 2;
    shape.has_dead_partitions = !dead_partitions.empty();
    return shape;
  }

  /// Numbers a partition in the order of discovery. sort_partitions() renumbers them.
  std::uint32_t number_of(const std::string& key, const iceberg::Partition& partition) {
    const std::scoped_lock lock(mutex_);
    const auto [found, is_new] = survey_.places.try_emplace(key, survey_.partitions.size());
    if (is_new) {
      survey_.partitions.push_back(partition);
    }
    return found->second;
  }

  /// Sorts the partitions, and returns the new index for each old number.
  std::vector<std::uint32_t> sort_partitions() {
    std::vector<iceberg::Partition> found = std::exchange(survey_.partitions, {});
    std::vector<std::uint32_t> order(found.size());
    std::ranges::iota(order, 0);
    std::ranges::sort(order, [&](std::uint32_t left, std::uint32_t right) {
      return std::lexicographical_compare_three_way(found[left].begin(), found[left].end(), found[right].begin(),
                                                    found[right].end(), iceberg::compare) < 0;
    });
    std::vector<std::uint32_t> places(found.size());
    for (const std::uint32_t number : order) {
      places[number] = static_cast<std::uint32_t>(survey_.partitions.size());
      survey_.partitions.push_back(std::move(found[number]));
    }
    for (auto& [key, number] : survey_.places) {
      number = places[number];
    }
    return places;
  }

  const Context& context_;
  const iceberg::Table& table_;
  const KeptStatistics& kept_;
  std::mutex mutex_;
  ManifestSurvey survey_;
};

}  // namespace

std::vector<ManifestSurvey> survey_manifests(const Context& context, const iceberg::Table& table,
                                             std::span<const iceberg::ManifestFile> manifests,
                                             const KeptStatistics& kept) {
  std::map<std::pair<iceberg::ManifestContent, int>, std::vector<iceberg::ManifestFile>> groups;
  for (const iceberg::ManifestFile& manifest : manifests) {
    groups[{manifest.content, manifest.spec_id}].push_back(manifest);
  }
  std::vector<ManifestSurvey> surveys;
  for (auto& [key, group] : groups) {
    if (iceberg::has_known_partition_types(*table.metadata, table.metadata->spec(key.second))) {
      surveys.push_back(Surveyor(context, table, kept).survey(std::move(group)));
    }
  }
  return surveys;
}

}  // namespace floeline::maintenance
