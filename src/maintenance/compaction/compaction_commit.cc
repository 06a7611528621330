#include "maintenance/compaction/compaction_commit.h"

#include <algorithm>
#include <unordered_set>

#include "iceberg/manifests/manifest_list.h"
#include "maintenance/compaction/compaction_remap.h"

namespace floeline::maintenance::compacting {
namespace {

using iceberg::DataFile;
using iceberg::FileContent;

/// Whether main still descends from the plan's snapshot. After a rollback past it, the outputs could lack rows.
bool continues_from(const iceberg::TableMetadata& later, const Plan& plan) {
  const iceberg::SnapshotId start = plan.snapshot().id;
  return later.uuid == plan.table.metadata->uuid && later.format_version == plan.table.metadata->format_version &&
         later.property(commit::kErasureKey, "") == plan.table.metadata->property(commit::kErasureKey, "") &&
         std::ranges::any_of(later.ancestry(later.head()), [&](const iceberg::Snapshot* snapshot) {
           return snapshot->id == start || snapshot->parent_id == start;
         });
}

/// The file changes of one commit attempt, as they are being put together.
struct Offer {
  iceberg::FileChanges files;
  /// The delete files that must stay, because a data file that is kept, or that someone else removed, needs them.
  std::unordered_set<const DataFile*> needed;
  std::unordered_set<std::string_view> removed_data_paths;
  Committed outcome;

  void add(const DataFile& file) {
    files.added.push_back(file);
    outcome.counts.data_files_added += file.content == FileContent::Data ? 1 : 0;
    outcome.counts.bytes_added += stored_bytes_of(file);
  }

  void count_removed(const DataFile& file) {
    ++(file.content == FileContent::Data ? outcome.counts.data_files_removed : outcome.counts.delete_files_removed);
    outcome.counts.bytes_removed += stored_bytes_of(file);
  }

  void remove(const DataFile& file, std::size_t partition) {
    files.removed.push_back(file);
    count_removed(file);
    outcome.partitions.insert(partition);
  }

  void keep(const iceberg::DeleteFiles& deletes, bool only_equality = false) {
    for (const auto& file : deletes) {
      if (!only_equality || file->content == FileContent::EqualityDeletes) {
        needed.insert(file.get());
      }
    }
  }

  [[nodiscard]] bool goes_with_its_data(const DataFile& deletes) const {
    return deletes.referenced_data_file && removed_data_paths.contains(*deletes.referenced_data_file);
  }
};

/// Rebases a written plan onto whatever main has become.
class Rebase {
 public:
  Rebase(const Context& context, const Plan& plan, const Written& written, GroupFiles& files)
      : context_(context), plan_(plan), written_(written), files_(files) {
    for (std::size_t job = 0; job < plan.jobs.size(); ++job) {
      remappers_.emplace_back(plan, plan.jobs[job], written.jobs[job]);
      for (const DataFile& file : written.jobs[job].files) {
        never_offered_.insert(file.path);
      }
    }
    for (const auto& [data_path, file] : written.folds) {
      never_offered_.insert(file.path);
    }
  }

  /// The commit for the group's partitions in [begin, end), or nothing if there is nothing to commit.
  std::optional<Replacement> propose(const iceberg::Table& table, std::size_t begin, std::size_t end) {
    offered_.reset();
    if (!continues_from(*table.metadata, plan_)) {
      return std::nullopt;
    }
    const auto is_due = [&](std::size_t partition) { return partition >= begin && partition < end; };
    const GroupFiles::Live live =
        files_.read(table, iceberg::read_manifest_list(context_, table, table.metadata->head()));
    const LaterFiles later(*table.metadata, live);
    std::vector<std::size_t> jobs;
    for (std::size_t job = 0; job < plan_.jobs.size(); ++job) {
      if (is_due(plan_.jobs[job].partition)) {
        jobs.push_back(job);
      }
    }
    remap(table, later, jobs);

    Offer offer;
    for (const std::size_t job : jobs) {
      offer_job(job, later, offer);
    }
    for (const KeptFile& kept : plan_.kept) {
      if (is_due(kept.partition)) {
        offer_fold(kept, later, offer);
      }
    }
    std::unordered_set<std::string> needed;
    for (const DataFile* file : offer.needed) {
      needed.insert(file->identity());
    }
    for (const auto& [partition, identity] : plan_.droppable) {
      const DataFile* file = is_due(partition) && !needed.contains(identity) ? later.find_deletes(identity) : nullptr;
      if (file != nullptr && !offer.goes_with_its_data(*file)) {
        offer.remove(*file, partition);
      }
    }
    if (offer.files.removed.empty()) {
      return std::nullopt;
    }
    for (const DataFile* file : live.deletes) {
      if (offer.goes_with_its_data(*file)) {
        offer.count_removed(*file);
      }
    }
    for (const DataFile& file : offer.files.added) {
      never_offered_.erase(file.path);
    }
    offered_ = std::move(offer.outcome);
    return Replacement{std::move(offer.files), {.data_sequence_number = plan_.snapshot().sequence_number}};
  }

  /// What the last propose() would commit, if it returned anything.
  [[nodiscard]] const std::optional<Committed>& offered() const { return offered_; }
  [[nodiscard]] const std::set<std::string>& never_offered() const { return never_offered_; }

 private:
  void remap(const iceberg::Table& table, const LaterFiles& later, std::span<const std::size_t> jobs) {
    const data::PositionDeleteReader reader(context_, table);
    std::vector<std::vector<NewDeletes>> changed(jobs.size());
    context_.pool.for_each(jobs.size(),
                           [&](std::size_t i) { changed[i] = remappers_[jobs[i]].catch_up(later, reader); });
    std::erase_if(changed, [](const auto& deletes) { return deletes.empty(); });
    const auto take = [&](std::size_t i) { return std::move(changed[i]); };
    for (auto& [data_path, file] : write_position_deletes(context_, table, changed.size(), take)) {
      remapped_[data_path] = std::move(file);
    }
  }

  void offer_job(std::size_t job, const LaterFiles& later, Offer& offer) const {
    const Remapper& remapper = remappers_[job];
    for (const iceberg::LiveFile& input : plan_.inputs_of(plan_.jobs[job])) {
      if (remapper.is_given_up() || later.find_data(input.file.path) == nullptr) {
        // Another compaction may have copied the file under a sequence number to which these deletes still apply.
        offer.keep(input.deletes);
      } else {
        offer.remove(input.file, plan_.jobs[job].partition);
        offer.removed_data_paths.insert(input.file.path);
      }
    }
    const std::vector<DataFile>& outputs = written_.jobs[job].files;
    for (std::size_t i = 0; i < outputs.size() && !remapper.is_given_up(); ++i) {
      offer.add(outputs[i]);
      if (remapper.has_deletes(i)) {
        offer.add(remapped_.at(outputs[i].path));
      }
    }
  }

  /// Offers a kept file's merged position deletes, if all that were merged still apply. Later ones stay beside them.
  void offer_fold(const KeptFile& kept, const LaterFiles& later, Offer& offer) const {
    const DataFile* now = kept.is_folded ? later.find_data(kept.live.file.path) : nullptr;
    std::unordered_set<std::string> applying;
    for (const auto& file : now != nullptr ? later.position_deletes_of(*now) : iceberg::DeleteFiles()) {
      applying.insert(file->identity());
    }
    const bool holds = now != nullptr && std::ranges::all_of(kept.live.deletes, [&](const auto& file) {
                         return file->content == FileContent::EqualityDeletes || applying.erase(file->identity()) > 0;
                       });
    offer.keep(kept.live.deletes, /*only_equality=*/holds);
    if (const auto fold = written_.folds.find(kept.live.file.path); holds && fold != written_.folds.end()) {
      offer.add(fold->second);
    }
  }

  const Context& context_;
  const Plan& plan_;
  const Written& written_;
  GroupFiles& files_;
  std::vector<Remapper> remappers_;
  /// The latest delete file written for each output file that has needed one, by the output's path.
  std::unordered_map<std::string, DataFile> remapped_;
  std::set<std::string> never_offered_;
  std::optional<Committed> offered_;
};

}  // namespace

Committed commit_plan(const Context& context, Subject& subject, const Plan& plan, const Written& written,
                      GroupFiles& files) {
  // An attempt takes longer the more outputs others have touched. So after repeated conflicts, fewer partitions are
  // committed at a time.
  constexpr int kAttemptsAtOneSize = 3;
  Rebase rebase(context, plan, written, files);
  Committed all;
  std::size_t size = plan.partition_count;
  int restarts = 0;
  for (std::size_t begin = 0; begin < plan.partition_count;) {
    int attempts = 0;
    const bool is_published = commit_replacement(context, subject, [&](const iceberg::Table& table) {
      ++attempts;
      size = attempts > kAttemptsAtOneSize && attempts % 2 == 0 ? (size + 1) / 2 : size;
      return rebase.propose(table, begin, begin + size);
    });
    if (!is_published && rebase.offered()) {
      // The schema has changed. Files are read by field id, so the outputs are still valid: try again.
      commit::back_off(context, restarts++, "the table keeps changing");
      continue;
    }
    if (is_published && rebase.offered()) {
      all.counts += rebase.offered()->counts;
      all.partitions.insert(rebase.offered()->partitions.begin(), rebase.offered()->partitions.end());
    }
    all.counts.commits += is_published ? 1 : 0;
    begin += size;
  }
  discard_files(context, *plan.table.storage, rebase.never_offered());
  return all;
}

}  // namespace floeline::maintenance::compacting
