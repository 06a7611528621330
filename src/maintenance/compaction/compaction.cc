#include "maintenance/compaction/compaction.h"

#include <algorithm>

#include "base/text.h"
#include "cluster/cluster.h"
#include "maintenance/compaction/compaction_commit.h"

namespace floeline::maintenance {
namespace compacting {
namespace {

/// Divides the candidates, in order, into groups that are as large as the limits allow. A group is one commit.
std::vector<std::span<const Candidate>> into_groups(std::span<const Candidate> candidates, const GroupLimits& limits) {
  std::vector<std::span<const Candidate>> groups;
  GroupLimits room;
  for (const Candidate& candidate : candidates) {
    if (room.partitions == 0 || candidate.portion || candidate.weight > room.entries ||
        candidate.rewritten_bytes > room.rewritten_bytes) {
      groups.emplace_back(&candidate, 0);
      room = limits;
    }
    groups.back() = {groups.back().data(), groups.back().size() + 1};
    room = {candidate.portion ? 0 : room.partitions - 1, room.entries - candidate.weight,
            room.rewritten_bytes - candidate.rewritten_bytes};
  }
  return groups;
}

/// Carries out one call of compact(). It works in rounds, since a partition may be too large for a single one.
class Compactor {
 public:
  Compactor(const Context& context, Subject& subject, cluster::Cluster* cluster)
      : context_(context), subject_(subject), cluster_(cluster) {}

  std::vector<Candidate> take_the_worst(const CompactionOptions& options) {
    std::vector<Candidate> candidates;
    std::int64_t unsupported = 0;
    survey(context_, subject_.table, {.filter = options.filter}, [&](Candidate candidate) {
      unsupported += candidate.is_unsupported ? 1 : 0;
      if (candidate.has_deletes_held_elsewhere) {
        waiting_for_others_.push_back(candidate.as_file());
      }
      if (candidate.work > 0) {
        candidates.push_back(std::move(candidate));
      }
    });
    if (unsupported > 0) {
      context_.events.warn(
          "Compaction leaves {} of {} alone: Floeline cannot rewrite ORC files, encrypted files, or files whose "
          "partition spec has an unknown transform or source column.",
          format_count(unsupported, "partition"), subject_.table.name);
    }
    sort_worst_first(candidates);
    candidates.resize(std::clamp<std::int64_t>(options.top, 0, std::ssize(candidates)));
    return candidates;
  }

  [[nodiscard]] CompactionResult estimate(std::span<const Candidate> candidates) const {
    CompactionResult result{.commits = std::ssize(into_groups(candidates, limits()))};
    for (const Candidate& candidate : candidates) {
      result += candidate.estimate;
    }
    return result;
  }

  CompactionResult run(std::vector<Candidate> candidates) {
    finish(std::move(candidates));
    if (!changed_.empty()) {
      // Global equality deletes can be dropped once no older data file is left, which may be true only now.
      last_work_.clear();
      finish(survey_again(waiting_for_others_));
    }
    if (failure_) {
      snapshot_read_ = failure_->second;
      throw Error(failure_->first);
    }
    result_.partitions = std::ssize(changed_);
    return result_;
  }

  /// After an error, the snapshot whose files were being read.
  [[nodiscard]] std::optional<iceberg::SnapshotId> snapshot_read() const { return snapshot_read_; }

 private:
  [[nodiscard]] GroupLimits limits() const {
    GroupLimits limits = Policy(context_, *subject_.table.metadata).limits();
    if (cluster_ != nullptr) {
      // A group runs as one stage, so it must have work for every slot of the cluster.
      const auto scale = static_cast<std::int64_t>((cluster_->slots() / 8) + 1);
      limits.partitions *= scale;
      limits.rewritten_bytes *= scale;
    }
    return limits;
  }

  void finish(std::vector<Candidate> candidates) {
    while (!candidates.empty()) {
      for (const std::span<const Candidate> group : into_groups(candidates, limits())) {
        compact_group(group);
      }
      candidates = survey_again(std::exchange(unfinished_, {}));
    }
  }

  void compact_group(std::span<const Candidate> group) {
    const iceberg::Table start = subject_.table;
    // A table that was replaced by another may give the same spec ids to other partitions.
    if (start.metadata->uuid != uuid_ || start.metadata->head() == nullptr) {
      return;
    }
    for (const Candidate& candidate : group) {
      last_work_[candidate.key()] = candidate.work;
    }
    snapshot_read_ = start.metadata->head()->id;
    GroupFiles files(context_, start, group);
    const Plan plan = plan_group(context_, start, group, files);
    const Written written = write_plan(context_, plan, cluster_);
    const Committed committed = commit_plan(context_, subject_, plan, written, files);
    result_ += committed.counts;
    if (written.failure && !failure_) {
      failure_ = {*written.failure, plan.snapshot().id};
    }
    for (const std::size_t partition : committed.partitions) {
      changed_.insert(group[partition].key());
      // Each job leaves a last file that is not full, and those may be worth merging.
      if (group[partition].portion || std::ranges::count(plan.jobs, partition, &Job::partition) > 1) {
        unfinished_.push_back(group[partition].as_file());
      }
    }
  }

  /// A partition is taken again only if its work has shrunk, so that a busy writer cannot keep compaction going.
  std::vector<Candidate> survey_again(std::span<const iceberg::DataFile> files) {
    std::vector<Candidate> candidates;
    if (files.empty() || subject_.table.metadata->uuid != uuid_) {
      return candidates;
    }
    iceberg::PartitionSet partitions(*subject_.table.metadata);
    for (const iceberg::DataFile& file : files) {
      partitions.add(file);
    }
    snapshot_read_ = commit::id_of(subject_.table.metadata->head());
    survey(context_, subject_.table, {.partitions = &partitions}, [&](Candidate candidate) {
      const auto last = last_work_.find(candidate.key());
      if (candidate.work > 0 && (last == last_work_.end() || candidate.work < last->second)) {
        candidates.push_back(std::move(candidate));
      }
    });
    sort_worst_first(candidates);
    return candidates;
  }

  const Context& context_;
  Subject& subject_;
  cluster::Cluster* cluster_;
  std::string uuid_ = subject_.table.metadata->uuid;
  CompactionResult result_;
  std::optional<iceberg::SnapshotId> snapshot_read_ = commit::id_of(subject_.table.metadata->head());
  /// The error of the first job that failed, and the snapshot that it was reading.
  std::optional<std::pair<Error, iceberg::SnapshotId>> failure_;
  std::set<std::string> changed_;
  std::unordered_map<std::string, std::int64_t> last_work_;
  /// Partitions, each as Candidate::as_file(): those needing another round, and those with global equality deletes.
  std::vector<iceberg::DataFile> unfinished_;
  std::vector<iceberg::DataFile> waiting_for_others_;
};

}  // namespace
}  // namespace compacting

CompactionResult& CompactionResult::operator+=(const CompactionResult& other) {
  partitions += other.partitions;
  data_files_removed += other.data_files_removed;
  delete_files_removed += other.delete_files_removed;
  data_files_added += other.data_files_added;
  bytes_removed += other.bytes_removed;
  bytes_added += other.bytes_added;
  commits += other.commits;
  return *this;
}

std::vector<PartitionHealth> rank_partitions(const Context& context, const iceberg::Table& table) {
  std::vector<compacting::Candidate> candidates;
  compacting::survey(context, table, {}, [&](compacting::Candidate candidate) {
    candidate.portion.reset();
    candidates.push_back(std::move(candidate));
  });
  compacting::sort_worst_first(candidates);
  std::vector<PartitionHealth> ranked;
  for (compacting::Candidate& candidate : candidates) {
    ranked.push_back(std::move(candidate.health));
  }
  return ranked;
}

CompactionResult compact(const Context& context, Subject& subject, const CompactionOptions& options) {
  iceberg::check_writable(*subject.table.metadata);
  compacting::Compactor compactor(context, subject, options.is_dry_run ? nullptr : options.cluster);
  try {
    std::vector<compacting::Candidate> worst = compactor.take_the_worst(options);
    return options.is_dry_run ? compactor.estimate(worst) : compactor.run(std::move(worst));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::NotFound) {
      throw;
    }
    subject.table = subject.catalog->load(subject.name);
    if (subject.table.metadata->snapshot(compactor.snapshot_read()) != nullptr) {
      throw;
    }
    throw Error(ErrorKind::Transient, "The snapshot of {} that was being compacted expired meanwhile: {}",
                subject.table.name, error.message())
        .with_hint("Run it again. If it recurs, keep snapshots for longer than a compaction takes.");
  }
}

}  // namespace floeline::maintenance
