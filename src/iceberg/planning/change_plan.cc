#include "iceberg/planning/change_plan.h"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/planning/delete_index.h"
#include "iceberg/planning/partition_set.h"

namespace floeline::iceberg {
namespace {

template <typename T>
struct Sides {
  std::vector<T> only_before;
  std::vector<T> both;
  std::vector<T> only_after;
};

// The sequence number is part of the key, since other deletes apply to a file that is added again under a new one.
std::string key_of(const DataFile& file) { return fmt::format("{} {}", file.data_sequence_number, file.identity()); }
std::string key_of(const ManifestFile& manifest) {
  return fmt::format("{} {}", manifest.sequence_number, manifest.path);
}

/// Compares the two lists as multisets, keeping their order. An item that is in both is taken from `after`.
template <typename T>
Sides<T> match(std::vector<T> before, std::vector<T> after) {
  if (before.empty() || after.empty()) {
    return {.only_before = std::move(before), .only_after = std::move(after)};
  }
  std::unordered_map<std::string, std::int64_t> unmatched;
  for (const T& item : before) {
    ++unmatched[key_of(item)];
  }
  const auto take = [&](const T& item) {
    const auto found = unmatched.find(key_of(item));
    return found != unmatched.end() && found->second-- > 0;
  };
  Sides<T> sides;
  for (T& item : after) {
    (take(item) ? sides.both : sides.only_after).push_back(std::move(item));
  }
  for (T& item : before) {
    if (take(item)) {
      sides.only_before.push_back(std::move(item));
    }
  }
  return sides;
}

template <typename T>
std::vector<T> concatenate(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<ManifestFile> those_with(ManifestContent content, std::vector<ManifestFile> manifests) {
  std::erase_if(manifests, [&](const ManifestFile& manifest) { return manifest.content != content; });
  return manifests;
}

bool are_same(const DeleteFiles& left, const DeleteFiles& right) {
  const auto identities = [](const DeleteFiles& files) {
    std::set<std::string> set;
    for (const auto& file : files) {
      set.insert(file->identity());
    }
    return set;
  };
  return identities(left) == identities(right);
}

/// Compares two snapshots directly, reading as few of the manifests that they share as it can.
class Comparison {
 public:
  Comparison(const Context& context, const Table& table, const Snapshot* before, const Snapshot* after)
      : context_(context), table_(table), metadata_(*table.metadata) {
    const std::vector<ManifestFile> old_list = read_manifest_list(context, table, before);
    const std::vector<ManifestFile> new_list = read_manifest_list(context, table, after);
    const auto manifests = [&](ManifestContent content) {
      return match(those_with(content, old_list), those_with(content, new_list));
    };
    data_manifests_ = manifests(ManifestContent::Data);
    delete_manifests_ = manifests(ManifestContent::Deletes);
    const auto all = [](const DataFile&) { return true; };
    deletes_ = match(read_delete_files(context, table, delete_manifests_.only_before, all),
                     read_delete_files(context, table, delete_manifests_.only_after, all));
  }

  void append_changes(int piece, std::vector<ChangedFile>& changes) const {
    const DeleteIndex removed(metadata_, deletes_.only_before);
    const DeleteIndex added(metadata_, deletes_.only_after);
    const std::vector<FieldId> ids_read = stats_ids_of(removed, added);
    Sides<DataFile> files = find_candidates(removed, added, ids_read);

    const std::vector<DataFile> kept = concatenate(read_shared_deletes(files), deletes_.both);
    const DeleteIndex before(metadata_, concatenate(kept, deletes_.only_before));
    const DeleteIndex after(metadata_, concatenate(kept, deletes_.only_after));
    // Only now are all the equality columns known. Reading the manifests again is cheaper than holding every statistic.
    if (const std::vector<FieldId> ids = stats_ids_of(before, after); ids != ids_read) {
      files = find_candidates(removed, added, ids);
    }

    const auto append = [&](DataFile& file, std::optional<DeleteFiles> old_deletes,
                            std::optional<DeleteFiles> new_deletes) {
      if (!old_deletes || !new_deletes || !are_same(*old_deletes, *new_deletes)) {
        file.drop_stats();
        changes.push_back({std::move(file), std::move(old_deletes), std::move(new_deletes), piece});
      }
    };
    for (DataFile& file : files.only_before) {
      append(file, before.find(file), std::nullopt);
    }
    for (DataFile& file : files.both) {
      append(file, before.find(file), after.find(file));
    }
    for (DataFile& file : files.only_after) {
      append(file, std::nullopt, after.find(file));
    }
  }

 private:
  static std::vector<FieldId> stats_ids_of(const DeleteIndex& left, const DeleteIndex& right) {
    std::vector<FieldId> ids;
    std::ranges::set_union(left.stats_ids(), right.stats_ids(), std::back_inserter(ids));
    return ids;
  }

  /// The data files that only one snapshot has, and the shared ones to which a removed or added delete applies.
  [[nodiscard]] Sides<DataFile> find_candidates(const DeleteIndex& removed, const DeleteIndex& added,
                                                const std::vector<FieldId>& stats_ids) const {
    const auto read = [&](std::span<const ManifestFile> manifests, const std::function<bool(const DataFile&)>& keep) {
      const auto visit = [&](DataFile& file, std::vector<DataFile>& kept) {
        if (keep(file)) {
          kept.push_back(std::move(file));
        }
      };
      return collect_from_live_files<DataFile>(context_, table_, manifests, {.ids = stats_ids}, visit);
    };
    const auto all = [](const DataFile&) { return true; };
    const auto is_reached = [&](const DataFile& file) {
      return !added.find(file).empty() || !removed.find(file).empty();
    };

    Sides<DataFile> files = match(read(data_manifests_.only_before, all), read(data_manifests_.only_after, all));
    std::erase_if(files.both, std::not_fn(is_reached));
    std::ranges::move(read(shared_data_manifests_in_reach(), is_reached), std::back_inserter(files.both));
    return files;
  }

  [[nodiscard]] std::vector<ManifestFile> shared_data_manifests_in_reach() const {
    PartitionSet partitions(metadata_);
    bool has_global = false;
    std::int64_t newest = std::numeric_limits<std::int64_t>::min();
    for (const auto* changed : {&deletes_.only_before, &deletes_.only_after}) {
      for (const DataFile& file : *changed) {
        partitions.add(file);
        has_global = has_global || is_global_delete(metadata_, file);
        newest = std::max(newest, file.data_sequence_number);
      }
    }
    std::vector<ManifestFile> manifests;
    for (const ManifestFile& manifest : data_manifests_.both) {
      if (manifest.min_sequence_number <= newest && (has_global || partitions.may_overlap(manifest))) {
        manifests.push_back(manifest);
      }
    }
    return manifests;
  }

  /// The deletes in shared manifests that may apply to one of `files`.
  [[nodiscard]] std::vector<DataFile> read_shared_deletes(const Sides<DataFile>& files) const {
    if (delete_manifests_.both.empty()) {
      return {};
    }
    PartitionSet partitions(metadata_);
    std::unordered_set<std::string_view> paths;
    std::int64_t oldest = std::numeric_limits<std::int64_t>::max();
    for (const auto* side : {&files.only_before, &files.both, &files.only_after}) {
      for (const DataFile& file : *side) {
        partitions.add(file);
        paths.insert(file.path);
        oldest = std::min(oldest, file.data_sequence_number);
      }
    }
    std::vector<ManifestFile> manifests;
    for (const ManifestFile& manifest : delete_manifests_.both) {
      const bool may_be_global = metadata_.spec(manifest.spec_id).is_unpartitioned();
      if (manifest.sequence_number >= oldest && (may_be_global || partitions.may_overlap(manifest))) {
        manifests.push_back(manifest);
      }
    }
    return read_delete_files(context_, table_, manifests, [&](const DataFile& file) {
      if (file.referenced_data_file) {
        return paths.contains(*file.referenced_data_file);
      }
      return file.data_sequence_number >= oldest && (is_global_delete(metadata_, file) || partitions.contains(file));
    });
  }

  const Context& context_;
  const Table& table_;
  const TableMetadata& metadata_;
  Sides<ManifestFile> data_manifests_;
  Sides<ManifestFile> delete_manifests_;
  /// The delete files in the manifests that only one of the two snapshots has.
  Sides<DataFile> deletes_;
};

struct Piece {
  const Snapshot* before = nullptr;
  const Snapshot* after = nullptr;
};

/// The runs of snapshots between the `replace` ones, oldest first.
std::vector<Piece> cut_at_replaces(const TableMetadata& metadata, const Snapshot* from, const Snapshot* to) {
  if (from == nullptr) {
    return {{from, to}};
  }
  std::vector<Piece> pieces;
  const Snapshot* piece_end = nullptr;
  for (const Snapshot* snapshot : metadata.ancestry(to)) {
    const bool is_start = snapshot->id == from->id;
    if (!is_start && snapshot->operation() != "replace") {
      piece_end = piece_end != nullptr ? piece_end : snapshot;
      continue;
    }
    if (piece_end != nullptr) {
      pieces.push_back({snapshot, std::exchange(piece_end, nullptr)});
    }
    if (is_start) {
      std::ranges::reverse(pieces);
      return pieces;
    }
  }
  return {{from, to}};
}

}  // namespace

std::vector<ChangedFile> plan_changes(const Context& context, const Table& table, const Snapshot* from,
                                      const Snapshot* to) {
  std::vector<ChangedFile> changes;
  for (int number = 0; const Piece& piece : cut_at_replaces(*table.metadata, from, to)) {
    Comparison(context, table, piece.before, piece.after).append_changes(number++, changes);
  }
  return changes;
}

}  // namespace floeline::iceberg
