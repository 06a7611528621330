#pragma once

#include "iceberg/planning/scan_plan.h"
#include "maintenance/compaction/compaction_files.h"

namespace floeline::maintenance::compacting {

/// Data files of one partition that are read together and written as new ones. It is committed or given up whole.
struct Job {
  /// A place among the group's candidates.
  std::size_t partition = 0;
  /// Its inputs are these of Plan::inputs.
  std::size_t begin = 0;
  std::size_t end = 0;
  std::int64_t bytes = 0;
};

/// A data file that stays.
struct KeptFile {
  std::size_t partition = 0;
  iceberg::LiveFile live;
  /// Whether its position deletes are merged into one file.
  bool is_folded = false;
};

/// A delete file that no data file outside the plan needs.
struct Droppable {
  std::size_t partition = 0;
  std::string identity;
};

/// What to do to a group of partitions, as of one snapshot.
struct Plan {
  iceberg::Table table;
  std::size_t partition_count = 0;
  std::vector<iceberg::LiveFile> inputs;
  std::vector<Job> jobs;
  /// Only those that have deletes.
  std::vector<KeptFile> kept;
  std::vector<Droppable> droppable;

  [[nodiscard]] const iceberg::Snapshot& snapshot() const { return *table.metadata->head(); }
  [[nodiscard]] std::span<const iceberg::LiveFile> inputs_of(const Job& job) const {
    return std::span(inputs).subspan(job.begin, job.end - job.begin);
  }
};

/// Plans from main, which has a snapshot. It reads position deletes that span data files, and no other rows.
Plan plan_group(const Context& context, const iceberg::Table& table, std::span<const Candidate> candidates,
                GroupFiles& files);

}  // namespace floeline::maintenance::compacting
