#include "commit/manifest_rewrite.h"

#include <algorithm>
#include <ranges>

#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/manifests/manifest_writer.h"
#include "iceberg/planning/partition_set.h"

namespace floeline::commit {
namespace {

using iceberg::DataFile;
using iceberg::EntryStatus;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;
using iceberg::ManifestFile;

constexpr std::int64_t kDefaultMinCountToMerge = 100;

bool is_arranged(const ManifestFile& manifest) {
  return manifest.path.find(kArrangedMark, manifest.path.rfind('/') + 1) != std::string::npos;
}

/// Tells which live files a snapshot removes. Thread-safe.
class Removal {
 public:
  Removal(const iceberg::TableMetadata& metadata, const FileChanges& changes)
      : data_partitions_(metadata), delete_partitions_(metadata) {
    for (const DataFile& file : changes.removed) {
      delete_partitions_.add(file);
      if (file.content == iceberg::FileContent::Data) {
        data_partitions_.add(file);
        data_paths_.insert(file.path);
      } else {
        delete_identities_.insert(file.identity());
      }
    }
    for (const DataFile& file : changes.added) {
      if (file.is_deletion_vector()) {
        delete_partitions_.add(file);
        ensure(file.referenced_data_file && paths_given_vectors_.insert(*file.referenced_data_file).second,
               "each added deletion vector has a data file of its own");
      }
    }
  }

  [[nodiscard]] bool may_reach(const ManifestFile& manifest) const {
    return (manifest.content == ManifestContent::Data ? data_partitions_ : delete_partitions_).may_overlap(manifest);
  }

  [[nodiscard]] bool takes(const DataFile& file) const {
    if (file.content == iceberg::FileContent::Data) {
      return data_paths_.contains(file.path);
    }
    const std::optional<std::string> data_path = file.sole_data_file();
    if (delete_identities_.contains(file.identity()) || (data_path && data_paths_.contains(*data_path))) {
      return true;
    }
    ensure(!file.is_deletion_vector() || !paths_given_vectors_.contains(*data_path),
           "a data file's deletion vector is removed when it is given another");
    return false;
  }

 private:
  iceberg::PartitionSet data_partitions_;
  iceberg::PartitionSet delete_partitions_;
  std::unordered_set<std::string> data_paths_;
  std::unordered_set<std::string> delete_identities_;
  std::unordered_set<std::string> paths_given_vectors_;
};

/// Copies the entries of `sources`, which share a spec and kind of content. What earlier snapshots added becomes
/// Existing, and what they deleted is dropped.
Manifests rewrite(const Draft& draft, std::span<const ManifestFile> sources, const std::string& name,
                  const Removal* removal) {
  iceberg::ManifestWriter writer(draft.table, draft.schema, sources.front().spec_id, sources.front().content, name);
  for (const ManifestFile& source : sources) {
    io::look_ahead(*draft.table.storage, 1, &source - sources.data(), sources.size(),
                   [&](std::size_t next) { return &sources[next].path; });
    iceberg::ManifestReader reader(draft.context, draft.table, source, {.all = true});
    while (ManifestEntry* entry = reader.next()) {
      if (entry->snapshot_id != draft.snapshot.id) {
        if (entry->status == EntryStatus::Deleted) {
          continue;
        }
        entry->status = EntryStatus::Existing;
        if (removal != nullptr && removal->takes(entry->file)) {
          entry->status = EntryStatus::Deleted;
          entry->snapshot_id = draft.snapshot.id;
        }
      }
      writer.add(*entry);
    }
  }
  Manifests written = writer.finish();
  for (ManifestFile& manifest : written) {
    iceberg::assign_to(draft.snapshot, manifest);
  }
  return written;
}

std::vector<DataFile> find_removed(const Draft& draft, const Removal& removal, const ManifestFile& manifest) {
  iceberg::StatsSelection stats;
  if (manifest.content == ManifestContent::Deletes) {
    stats.ids = {iceberg::kDeleteFilePathId};
  }
  std::vector<DataFile> removed;
  iceberg::ManifestReader reader(draft.context, draft.table, manifest, stats);
  while (ManifestEntry* entry = reader.next()) {
    if (entry->status != EntryStatus::Deleted && removal.takes(entry->file)) {
      entry->file.referenced_data_file = entry->file.sole_data_file();
      entry->file.drop_stats();
      removed.push_back(std::move(entry->file));
    }
  }
  return removed;
}

void check_all_found(const iceberg::Table& table, std::span<const DataFile> listed, std::span<const DataFile> found) {
  std::unordered_set<std::string> identities;
  for (const DataFile& file : found) {
    identities.insert(file.identity());
  }
  for (const DataFile& file : listed) {
    if (!identities.contains(file.identity())) {
      throw Error(ErrorKind::Transient, "{} cannot be removed from {}: it is not in the snapshot being changed",
                  file.identity(), table.name)
          .with_hint("Nothing was committed. Run it again.");
    }
  }
}

template <typename T>
std::vector<T> flatten(std::vector<std::vector<T>> parts) {
  std::vector<T> all;
  for (std::vector<T>& part : parts) {
    std::ranges::move(part, std::back_inserter(all));
  }
  return all;
}

/// Packs manifests into groups of the target size, starting from the oldest so that only the newest group is short.
std::vector<Manifests> pack(Manifests newest_first, std::int64_t target_size_bytes) {
  std::vector<Manifests> runs;
  std::int64_t room_bytes = 0;
  for (auto manifest = newest_first.rbegin(); manifest != newest_first.rend(); ++manifest) {
    const std::int64_t size_bytes = std::max<std::int64_t>(manifest->length_bytes, 0);
    if (runs.empty() || size_bytes > room_bytes) {
      runs.emplace_back();
      room_bytes = std::max<std::int64_t>(target_size_bytes, 0);
    }
    room_bytes -= size_bytes;
    runs.back().push_back(std::move(*manifest));
  }
  std::ranges::reverse(runs);
  for (Manifests& run : runs) {
    std::ranges::reverse(run);
  }
  return runs;
}

}  // namespace

std::vector<DataFile> remove_files(const Draft& draft, const FileChanges& changes, Manifests& manifests,
                                   RemovalMemo& memo) {
  const Removal removal(*draft.table.metadata, changes);
  RemovalMemo earlier = std::exchange(memo, {});
  for (const DataFile& file : changes.removed) {
    if (!earlier.listed.contains(*memo.listed.insert(file.identity()).first) && !earlier.by_path.empty()) {
      earlier.by_path.clear();
    }
  }
  const auto is_taken = [&](const DataFile& file) { return removal.takes(file); };
  const std::string name = draft.context.random.uuid();
  std::vector<RemovalMemo::Outcome> outcomes(manifests.size());
  draft.context.pool.for_each(manifests.size(), [&](std::size_t i) {
    io::look_ahead(*draft.table.storage, draft.context.pool.threads(), i, manifests.size(), [&](std::size_t next) {
      const ManifestFile& later = manifests[next];
      return removal.may_reach(later) && !earlier.by_path.contains(later.path) ? &later.path : nullptr;
    });
    RemovalMemo::Outcome& outcome = outcomes[i];
    const auto known = earlier.by_path.find(manifests[i].path);
    if (known != earlier.by_path.end() && known->second.source == manifests[i] &&
        std::ranges::all_of(known->second.removed, is_taken)) {
      outcome = known->second;
      return;
    }
    outcome.source = manifests[i];
    if (removal.may_reach(manifests[i])) {
      outcome.removed = find_removed(draft, removal, manifests[i]);
    }
    if (!outcome.removed.empty()) {
      const std::string_view mark = is_arranged(manifests[i]) ? kArrangedMark : "";
      outcome.replacements = rewrite(draft, {&manifests[i], 1}, fmt::format("{}-{}{}", name, i, mark), &removal);
    }
  });
  manifests.clear();
  std::vector<DataFile> found;
  for (RemovalMemo::Outcome& outcome : outcomes) {
    if (outcome.removed.empty()) {
      manifests.push_back(outcome.source);
    }
    for (const ManifestFile& replacement : outcome.replacements) {
      iceberg::assign_to(draft.snapshot, manifests.emplace_back(replacement));
    }
    found.insert(found.end(), outcome.removed.begin(), outcome.removed.end());
    RemovalMemo::Outcome& earlier = memo.by_path[outcome.source.path];
    earlier = std::move(outcome);
  }
  check_all_found(draft.table, changes.removed, found);
  return found;
}

Manifests without_deleted_entries(const Draft& draft, Manifests manifests) {
  const std::string name = draft.context.random.uuid();
  std::vector<Manifests> parts(manifests.size());
  draft.context.pool.for_each(manifests.size(), [&](std::size_t i) {
    const std::string own = fmt::format("{}-{}{}", name, i, is_arranged(manifests[i]) ? kArrangedMark : "");
    parts[i] = manifests[i].count(EntryStatus::Deleted).files == 0 ? Manifests{manifests[i]}
                                                                   : rewrite(draft, {&manifests[i], 1}, own, nullptr);
  });
  return {std::from_range, std::views::join(parts)};
}

Manifests merge_manifests(const Draft& draft, Manifests manifests) {
  const iceberg::TableMetadata& metadata = *draft.table.metadata;
  if (!metadata.boolean_property("commit.manifest-merge.enabled", true)) {
    return manifests;
  }
  const std::int64_t min_count =
      metadata.integer_property("commit.manifest.min-count-to-merge", kDefaultMinCountToMerge);
  std::map<std::pair<ManifestContent, int>, Manifests> groups;
  Manifests arranged;
  for (ManifestFile& manifest : manifests) {
    (is_arranged(manifest) ? arranged : groups[{manifest.content, manifest.spec_id}]).push_back(std::move(manifest));
  }
  std::vector<Manifests> runs;
  std::vector<std::size_t> runs_to_merge;
  for (auto& [key, group] : groups) {
    const bool is_writable = iceberg::has_known_partition_types(metadata, metadata.spec(key.second));
    const std::size_t newest = runs.size();
    for (Manifests& run : pack(std::move(group), iceberg::manifest_target_size_bytes(metadata))) {
      if (is_writable && run.size() > 1 && (runs.size() != newest || std::ssize(run) >= min_count)) {
        runs_to_merge.push_back(runs.size());
      }
      runs.push_back(std::move(run));
    }
  }
  const std::string name = draft.context.random.uuid();
  draft.context.pool.for_each(runs_to_merge.size(), [&](std::size_t i) {
    Manifests& run = runs[runs_to_merge[i]];
    run = rewrite(draft, run, fmt::format("{}-{}", name, i), nullptr);
  });
  runs.push_back(std::move(arranged));
  return flatten(std::move(runs));
}

}  // namespace floeline::commit
