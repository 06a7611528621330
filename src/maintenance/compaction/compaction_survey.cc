#include "maintenance/compaction/compaction_survey.h"

#include <algorithm>
#include <unordered_map>

#include "base/hash.h"
#include "exec/stage.h"
#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/planning/partition_filter.h"
#include "io/lookahead.h"

namespace floeline::maintenance::compacting {
namespace {

using iceberg::checked_sum;
using iceberg::DataFile;
using iceberg::FileContent;
using iceberg::ManifestFile;

struct DeleteDigest {
  enum class Kind : std::uint8_t { OwnPositions, SharedPositions, Equality };

  /// For OwnPositions, the hash of the data file's path.
  std::uint64_t path_hash = 0;
  std::int64_t sequence_number = 0;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  Kind kind = Kind::Equality;

  static DeleteDigest of(const DataFile& file) {
    const std::optional<std::string> path = file.sole_data_file();
    const Kind wide = file.content == FileContent::EqualityDeletes ? Kind::Equality : Kind::SharedPositions;
    return {path ? hash_key(*path) : 0, file.data_sequence_number, file.record_count, stored_bytes_of(file),
            path ? Kind::OwnPositions : wide};
  }
};

struct PartitionDigest {
  int spec_id = 0;
  bool is_unreadable = false;
  iceberg::Partition partition;
  std::vector<FileDigest> files;
  std::vector<DeleteDigest> deletes;

  void add(const DataFile& file) {
    is_unreadable =
        is_unreadable || file.format == iceberg::FileFormat::Orc || (file.key_metadata && !file.key_metadata->empty());
    if (file.content == FileContent::Data) {
      files.push_back(FileDigest::of(file));
    } else {
      deletes.push_back(DeleteDigest::of(file));
    }
  }

  void add(const PartitionDigest& other) {
    is_unreadable = is_unreadable || other.is_unreadable;
    files.insert(files.end(), other.files.begin(), other.files.end());
    deletes.insert(deletes.end(), other.deletes.begin(), other.deletes.end());
  }
};

using Digests = std::unordered_map<std::string, PartitionDigest>;

/// Works out what compaction would do to one partition. Deletes that span files are taken to apply to every older one.
class Verdict {
 public:
  /// `foreign` are the equality deletes of other specs that apply to the partition.
  Verdict(const Policy& policy, PartitionDigest& digest, std::span<const DeleteDigest> foreign,
          std::int64_t oldest_elsewhere)
      : policy_(policy), files_(digest.files), deletes_(digest.deletes), oldest_elsewhere_(oldest_elsewhere) {
    std::ranges::sort(files_, {}, &FileDigest::path_hash);
    wide_.assign(foreign.begin(), foreign.end());
    for (const DeleteDigest& deletes : deletes_) {
      if (deletes.kind != DeleteDigest::Kind::OwnPositions) {
        wide_.push_back(deletes);
      } else if (FileDigest* file = find(deletes)) {
        file->deleted_rows = checked_sum(file->deleted_rows, deletes.rows);
        ++file->own_delete_files;
      }
    }
    choose();
  }

  void fill(Candidate& candidate) const {
    PartitionHealth& health = candidate.health;
    CompactionResult& estimate = candidate.estimate;
    std::int64_t dead_bytes = 0;
    std::int64_t folded_files = 0;
    for (const FileDigest& file : files_) {
      ++health.data_files;
      health.small_files += policy_.is_small(file.bytes) ? 1 : 0;
      health.data_bytes = checked_sum(health.data_bytes, file.bytes);
      health.rows = checked_sum(health.rows, file.rows);
      if (file.is_rewritten) {
        ++estimate.data_files_removed;
        estimate.bytes_removed += file.bytes;
        estimate.bytes_added += file.live_bytes();
        dead_bytes += file.bytes - file.live_bytes();
      } else {
        folded_files += file.own_delete_files > 1 ? 1 : 0;
      }
    }
    candidate.rewritten_bytes = estimate.bytes_removed;
    estimate.data_files_added = (estimate.bytes_added + policy_.target_bytes() - 1) / policy_.target_bytes();
    count_deletes(health, estimate);
    candidate.has_deletes_held_elsewhere = std::ranges::any_of(deletes_, [&](const DeleteDigest& deletes) {
      return deletes.kind == DeleteDigest::Kind::Equality && deletes.sequence_number > oldest_elsewhere_;
    });

    candidate.work = estimate.data_files_removed + estimate.delete_files_removed;
    estimate.partitions = candidate.work > 0 ? 1 : 0;
    health.files_saved = std::max(candidate.work - estimate.data_files_added - folded_files, estimate.partitions);
    candidate.score = health.files_saved + (dead_bytes / policy_.open_cost_bytes());
    candidate.weight = std::ssize(deletes_) + (std::ssize(files_) * weight_of_a_file());
    if (candidate.work > 0 &&
        (candidate.weight > policy_.limits().entries || candidate.rewritten_bytes > policy_.limits().rewritten_bytes)) {
      candidate.portion = first_portion();
    }
  }

 private:
  [[nodiscard]] FileDigest* find(const DeleteDigest& deletes) const {
    const auto found = std::ranges::lower_bound(files_, deletes.path_hash, {}, &FileDigest::path_hash);
    return found != files_.end() && found->path_hash == deletes.path_hash ? &*found : nullptr;
  }

  [[nodiscard]] std::int64_t oldest(bool among_kept) const {
    std::int64_t oldest = kNoSequenceNumber;
    for (const FileDigest& file : files_) {
      oldest = among_kept && file.is_rewritten ? oldest : std::min(oldest, file.sequence_number);
    }
    return oldest;
  }

  void choose() {
    std::int64_t newest_equality = 0;
    std::int64_t newest_shared = -1;
    std::int64_t shared_rows = 0;
    for (const DeleteDigest& deletes : wide_) {
      if (deletes.kind == DeleteDigest::Kind::Equality) {
        newest_equality = std::max(newest_equality, deletes.sequence_number);
      } else {
        newest_shared = std::max(newest_shared, deletes.sequence_number);
        shared_rows = checked_sum(shared_rows, deletes.rows);
      }
    }
    iceberg::Int128 rows_in_reach = 1;
    for (const FileDigest& file : files_) {
      rows_in_reach += file.sequence_number <= newest_shared ? file.rows : 0;
    }
    for (FileDigest& file : files_) {
      file.has_equality_deletes = file.sequence_number < newest_equality;
      if (file.sequence_number <= newest_shared) {
        const iceberg::Int128 share = (iceberg::Int128{shared_rows} * file.rows / rows_in_reach) + 1;
        file.deleted_rows = static_cast<std::int64_t>(std::min<iceberg::Int128>(file.deleted_rows + share, file.rows));
      }
    }
    policy_.choose(files_, newest_equality, [&] {
      const std::int64_t oldest_kept = oldest(/*among_kept=*/true);
      EqualityDebt debt;
      for (const DeleteDigest& deletes : wide_) {
        if (deletes.kind == DeleteDigest::Kind::Equality && deletes.sequence_number > oldest_kept) {
          debt = {debt.files + 1, checked_sum(debt.rows, deletes.rows)};
        }
      }
      return debt;
    });
  }

  void count_deletes(PartitionHealth& health, CompactionResult& estimate) const {
    const std::int64_t oldest_file = oldest(/*among_kept=*/false);
    const std::int64_t oldest_kept = oldest(/*among_kept=*/true);
    // Dividing shared deletes among their data files pays only if that leaves fewer delete files.
    const bool divides_shared =
        estimate.data_files_removed > 0 ||
        std::ranges::count(deletes_, DeleteDigest::Kind::SharedPositions, &DeleteDigest::kind) > std::ssize(files_);
    for (const DeleteDigest& deletes : deletes_) {
      bool is_dangling = false;
      bool is_removed = false;
      if (deletes.kind == DeleteDigest::Kind::OwnPositions) {
        const FileDigest* file = find(deletes);
        is_dangling = file == nullptr;
        is_removed = is_dangling || file->is_rewritten || file->own_delete_files > 1;
      } else if (deletes.kind == DeleteDigest::Kind::SharedPositions) {
        is_dangling = deletes.sequence_number < oldest_file;
        is_removed = is_dangling || divides_shared;
      } else {
        is_dangling = deletes.sequence_number <= std::min(oldest_file, oldest_elsewhere_);
        is_removed = deletes.sequence_number <= std::min(oldest_kept, oldest_elsewhere_);
      }
      ++health.delete_files;
      health.dangling_delete_files += is_dangling ? 1 : 0;
      health.deletes = checked_sum(health.deletes, deletes.rows);
      estimate.delete_files_removed += is_removed ? 1 : 0;
      estimate.bytes_removed = checked_sum(estimate.bytes_removed, is_removed ? deletes.bytes : 0);
    }
  }

  /// A planned file holds a pointer to each delete file that may apply to it, which adds to its memory.
  [[nodiscard]] std::int64_t weight_of_a_file() const {
    constexpr std::int64_t kPointersPerEntry = 128;
    return 1 + (std::ssize(wide_) / kPointersPerEntry);
  }

  /// Picks the oldest files first, since they keep the most deletes alive. Any room left goes to dangling deletes.
  [[nodiscard]] std::vector<std::uint64_t> first_portion() const {
    std::vector<const FileDigest*> unhealthy;
    for (const FileDigest& file : files_) {
      if (file.is_rewritten || file.own_delete_files > 1) {
        unhealthy.push_back(&file);
      }
    }
    std::ranges::stable_sort(unhealthy, {}, &FileDigest::sequence_number);
    constexpr std::size_t kFewestFiles = 16;
    GroupLimits room = policy_.limits();
    std::vector<std::uint64_t> hashes;
    for (const FileDigest* file : unhealthy) {
      if (hashes.size() < kFewestFiles || (room.entries > 0 && room.rewritten_bytes > 0)) {
        hashes.push_back(file->path_hash);
        room.entries -= weight_of_a_file() + file->own_delete_files;
        room.rewritten_bytes -= file->is_rewritten ? file->bytes : 0;
      }
    }
    std::vector<std::uint64_t> lost;
    for (const DeleteDigest& deletes : deletes_) {
      if (deletes.kind == DeleteDigest::Kind::OwnPositions && find(deletes) == nullptr) {
        lost.push_back(deletes.path_hash);
      }
    }
    std::ranges::sort(lost);
    hashes.insert(hashes.end(), lost.begin(),
                  lost.begin() + std::clamp<std::int64_t>(room.entries, 0, std::ssize(lost)));
    std::ranges::sort(hashes);
    return hashes;
  }

  const Policy& policy_;
  std::span<FileDigest> files_;
  std::span<const DeleteDigest> deletes_;
  std::int64_t oldest_elsewhere_;
  /// The deletes that may apply to more than one data file, including those of other specs.
  std::vector<DeleteDigest> wide_;
};

Digests read_digests(const Context& context, const iceberg::Table& table, std::span<const ManifestFile> manifests,
                     const std::function<bool(const DataFile&, const std::string& key)>& keep) {
  Digests all;
  std::mutex mutex;
  exec::run_stage(context, "Ranking partitions", manifests.size(), [&](std::size_t i) {
    io::look_ahead(*table.storage, context.pool.threads(), i, manifests.size(),
                   [&](std::size_t later) { return &manifests[later].path; });
    iceberg::StatsSelection stats;
    if (manifests[i].content == iceberg::ManifestContent::Deletes) {
      stats.ids = {iceberg::kDeleteFilePathId};
    }
    Digests found;
    iceberg::ManifestReader reader(context, table, manifests[i], stats);
    while (const iceberg::ManifestEntry* entry = reader.next()) {
      const DataFile& file = entry->file;
      std::string key = iceberg::partition_key(file.spec_id, file.partition);
      if (entry->status != iceberg::EntryStatus::Deleted && keep(file, key)) {
        const auto [digest, is_new] = found.try_emplace(std::move(key));
        if (is_new) {
          digest->second = {.spec_id = file.spec_id, .partition = file.partition};
        }
        digest->second.add(file);
      }
    }
    const std::scoped_lock lock(mutex);
    all.merge(found);
    for (const auto& [key, digest] : found) {
      all.at(key).add(digest);
    }
  });
  return all;
}

std::uint64_t passes_over(const Context& context, std::span<const ManifestFile> manifests) {
  // This allows for the spare capacity of growing vectors.
  constexpr std::int64_t kBytesPerDigest = 80;
  const std::int64_t room = std::clamp<std::int64_t>(context.memory.buffer_bytes() / kBytesPerDigest, 64, 4'000'000);
  std::int64_t entries = 0;
  for (const ManifestFile& manifest : manifests) {
    for (const auto status : {iceberg::EntryStatus::Added, iceberg::EntryStatus::Existing}) {
      entries += std::clamp<std::int64_t>(manifest.count(status).files.value_or(0), 0, INT32_MAX);
    }
  }
  constexpr std::int64_t kMostPasses = 64;
  return std::min((entries / room) + 1, kMostPasses);
}

/// What the partitions of one spec have in common.
struct SpecFacts {
  std::vector<iceberg::Type> types;
  bool is_writable = false;
  std::int64_t oldest_elsewhere = 0;
  std::vector<DeleteDigest> foreign;
};

std::map<int, SpecFacts> facts_of_specs(const Context& context, const iceberg::Table& table,
                                        std::span<const ManifestFile> manifests) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  std::map<int, SpecFacts> specs;
  std::vector<ManifestFile> global;
  for (const ManifestFile& manifest : manifests) {
    const iceberg::PartitionSpec& spec = metadata.spec(manifest.spec_id);
    if (!specs.contains(spec.id)) {
      specs[spec.id] = {metadata.partition_types(spec), iceberg::has_known_partition_types(metadata, spec),
                        oldest_in_reach_of(spec, manifests)};
    }
    if (manifest.content == iceberg::ManifestContent::Deletes && spec.is_unpartitioned()) {
      global.push_back(manifest);
    }
  }
  if (specs.size() > 1) {
    const auto is_equality = [](const DataFile& file, const std::string&) {
      return file.content == FileContent::EqualityDeletes;
    };
    for (const auto& [key, digest] : read_digests(context, table, global, is_equality)) {
      for (auto& [id, facts] : specs) {
        if (id != digest.spec_id) {
          facts.foreign.insert(facts.foreign.end(), digest.deletes.begin(), digest.deletes.end());
        }
      }
    }
  }
  return specs;
}

}  // namespace

void survey(const Context& context, const iceberg::Table& table, const SurveyScope& scope,
            const std::function<void(Candidate)>& visit) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  const Policy policy(context, metadata);
  std::vector<ManifestFile> manifests = iceberg::read_manifest_list(context, table, metadata.head());
  std::erase_if(manifests, std::not_fn(&ManifestFile::may_hold_live_files));
  const std::map<int, SpecFacts> specs = facts_of_specs(context, table, manifests);
  const iceberg::PartitionFilter filter(metadata, manifests, metadata.schema(), scope.filter);
  std::erase_if(manifests, [&](const ManifestFile& manifest) {
    return !filter.admits(manifest) || (scope.partitions != nullptr && !scope.partitions->may_overlap(manifest));
  });

  const std::uint64_t passes = passes_over(context, manifests);
  for (std::uint64_t pass = 0; pass < passes; ++pass) {
    Digests digests = read_digests(context, table, manifests, [&](const DataFile& file, const std::string& key) {
      return hash_key(key) % passes == pass && filter.admits(file) &&
             (scope.partitions == nullptr || scope.partitions->contains(file));
    });
    for (auto next = digests.begin(); next != digests.end(); next = digests.erase(next)) {
      PartitionDigest& digest = next->second;
      const SpecFacts& facts = specs.at(digest.spec_id);
      const iceberg::PartitionSpec& spec = metadata.spec(digest.spec_id);
      Candidate candidate{.spec_id = spec.id, .partition = digest.partition};
      candidate.health.name =
          spec.is_unpartitioned() ? "" : iceberg::partition_path(spec, facts.types, digest.partition);
      Verdict(policy, digest, facts.foreign, facts.oldest_elsewhere).fill(candidate);
      if (candidate.work > 0 && (digest.is_unreadable || !facts.is_writable)) {
        candidate.is_unsupported = true;
        candidate.work = candidate.score = candidate.health.files_saved = 0;
      }
      visit(std::move(candidate));
    }
  }
}

void sort_worst_first(std::vector<Candidate>& candidates) {
  std::ranges::sort(candidates, [](const Candidate& left, const Candidate& right) {
    const auto rank = [](const Candidate& candidate) {
      return std::tuple(-candidate.score, -candidate.health.deletes, std::string_view(candidate.health.name));
    };
    return rank(left) != rank(right) ? rank(left) < rank(right) : left.key() < right.key();
  });
}

}  // namespace floeline::maintenance::compacting
