#include "maintenance/compaction/compaction_plan.h"

#include <algorithm>
#include <unordered_set>

#include "data/scan/position_deletes.h"
#include "data/write/row_sorter.h"
#include "iceberg/manifests/manifest_list.h"
#include "iceberg/planning/delete_index.h"

namespace floeline::maintenance::compacting {
namespace {

using iceberg::DataFile;
using iceberg::FileContent;
using iceberg::LiveFile;

bool is_shared(const std::shared_ptr<const DataFile>& deletes) {
  return deletes->content == FileContent::PositionDeletes && !deletes->referenced_data_file;
}

/// One partition's files, and the policy's verdict on them.
class PartitionPlan {
 public:
  std::vector<LiveFile> files;
  /// The delete files that belong to this partition.
  std::vector<const DataFile*> deletes;
  /// The lowest sequence numbers of the data files outside `files` that its deletes may apply to: those that a portion
  /// leaves out, and those of other specs.
  std::int64_t oldest_left_out = kNoSequenceNumber;
  std::int64_t oldest_elsewhere = kNoSequenceNumber;

  void choose(const Policy& policy, const data::PositionDeleteReader& reader, std::span<const DataFile* const> global) {
    // Keeping the files in their order of arrival preserves whatever clustering the rows had.
    std::ranges::stable_sort(files, {}, [](const LiveFile& live) { return live.file.data_sequence_number; });
    std::int64_t newest_equality = 0;
    std::int64_t newest_held = 0;
    const auto note = [&](const DataFile* file, bool is_held) {
      newest_equality = std::max(newest_equality, file->data_sequence_number);
      if (is_held) {
        newest_held = std::max(newest_held, file->data_sequence_number);
        held_.push_back(file);
      }
    };
    for (const DataFile* file : deletes) {
      if (file->content == FileContent::EqualityDeletes) {
        note(file, !is_droppable(*file));
      }
    }
    for (const DataFile* file : global) {
      if (!files.empty() && file->spec_id != spec_id()) {
        note(file, true);
      }
    }
    for (const LiveFile& live : files) {
      FileDigest& digest = digests_.emplace_back(digest_of(live, reader));
      digest.has_equality_deletes = digest.has_equality_deletes || digest.sequence_number < newest_held;
    }
    policy.choose(digests_, newest_equality, [&] { return debt_left(); });
  }

  void add_to(Plan& plan, std::size_t partition, std::int64_t bytes_per_job) {
    for (std::size_t i = 0; i < files.size(); ++i) {
      if (digests_[i].is_rewritten) {
        if (plan.jobs.empty() || plan.jobs.back().partition != partition || plan.jobs.back().bytes >= bytes_per_job) {
          plan.jobs.push_back({.partition = partition, .begin = plan.inputs.size()});
        }
        plan.inputs.push_back(std::move(files[i]));
        plan.jobs.back().end = plan.inputs.size();
        plan.jobs.back().bytes += digests_[i].live_bytes();
      } else if (!files[i].deletes.empty()) {
        const bool frees_shared = std::ranges::any_of(
            files[i].deletes, [&](const auto& file) { return is_shared(file) && is_droppable(*file); });
        plan.kept.push_back({partition, std::move(files[i]), frees_shared || digests_[i].own_delete_files > 1});
      }
    }
    for (const DataFile* file : deletes) {
      if (is_droppable(*file)) {
        plan.droppable.push_back({partition, file->identity()});
      }
    }
  }

 private:
  [[nodiscard]] int spec_id() const { return files.front().file.spec_id; }

  [[nodiscard]] bool is_droppable(const DataFile& file) const {
    if (file.content == FileContent::EqualityDeletes) {
      return file.data_sequence_number <= std::min(oldest_left_out, oldest_elsewhere);
    }
    return file.referenced_data_file || file.data_sequence_number < oldest_left_out;
  }

  static FileDigest digest_of(const LiveFile& live, const data::PositionDeleteReader& reader) {
    FileDigest digest = FileDigest::of(live.file);
    for (const auto& file : live.deletes) {
      if (file->content == FileContent::EqualityDeletes) {
        digest.has_equality_deletes = true;
      } else if (file->referenced_data_file) {
        digest.deleted_rows = iceberg::checked_sum(digest.deleted_rows, file->record_count);
        ++digest.own_delete_files;
      }
    }
    if (std::ranges::any_of(live.deletes, is_shared)) {
      digest.deleted_rows = reader.read(live.file, live.deletes).size();
    }
    return digest;
  }

  [[nodiscard]] EqualityDebt debt_left() const {
    std::unordered_set<const DataFile*> owed;
    std::int64_t oldest_kept = kNoSequenceNumber;
    for (std::size_t i = 0; i < files.size(); ++i) {
      if (digests_[i].is_rewritten) {
        continue;
      }
      oldest_kept = std::min(oldest_kept, digests_[i].sequence_number);
      for (const auto& file : files[i].deletes) {
        if (file->content == FileContent::EqualityDeletes && file->spec_id == spec_id() && is_droppable(*file)) {
          owed.insert(file.get());
        }
      }
    }
    std::ranges::copy_if(held_, std::inserter(owed, owed.end()),
                         [&](const DataFile* file) { return file->data_sequence_number > oldest_kept; });
    EqualityDebt debt{.files = std::ssize(owed)};
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): a sum is the same in any order.
    for (const DataFile* file : owed) {
      debt.rows = iceberg::checked_sum(debt.rows, file->record_count);
    }
    return debt;
  }

  std::vector<FileDigest> digests_;
  /// Equality deletes that also apply outside `files`. They stay while any file is older, whatever its statistics.
  std::vector<const DataFile*> held_;
};

}  // namespace

Plan plan_group(const Context& context, const iceberg::Table& table, std::span<const Candidate> candidates,
                GroupFiles& files) {
  const iceberg::TableMetadata& metadata = *table.metadata;
  const std::vector<iceberg::ManifestFile> manifests = iceberg::read_manifest_list(context, table, metadata.head());
  const GroupFiles::Live live = files.read(table, manifests);

  std::vector<PartitionPlan> partitions(candidates.size());
  std::unordered_map<std::string, PartitionPlan*> by_key;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    by_key[candidates[i].key()] = &partitions[i];
    partitions[i].oldest_left_out = live.oldest_left_out;
    partitions[i].oldest_elsewhere = oldest_in_reach_of(metadata.spec(candidates[i].spec_id), manifests);
  }
  std::vector<DataFile> deletes;
  std::vector<const DataFile*> global;
  for (const DataFile* file : live.deletes) {
    deletes.push_back(*file);
    if (const auto found = by_key.find(iceberg::partition_key(file->spec_id, file->partition)); found != by_key.end()) {
      found->second->deletes.push_back(file);
    }
    if (iceberg::is_global_delete(metadata, *file)) {
      global.push_back(file);
    }
  }
  const iceberg::DeleteIndex index(metadata, std::move(deletes));
  for (const DataFile* file : live.data) {
    PartitionPlan& partition = *by_key.at(iceberg::partition_key(file->spec_id, file->partition));
    partition.files.emplace_back(*file, index.find(*file)).file.drop_stats();
  }

  const Policy policy(context, metadata);
  context.pool.for_each(partitions.size(), [&](std::size_t i) {
    partitions[i].choose(policy, data::PositionDeleteReader(context, table), global);
  });
  // Jobs are large because each ends with a partial file. Sorted jobs are larger still, since their ranges overlap.
  const std::int64_t targets_per_job = data::can_sort_by(metadata.sort_order(), metadata.schema()) ? 16 : 4;
  Plan plan{.table = table, .partition_count = partitions.size()};
  for (std::size_t i = 0; i < partitions.size(); ++i) {
    partitions[i].add_to(plan, i, targets_per_job * policy.target_bytes());
  }
  return plan;
}

}  // namespace floeline::maintenance::compacting
