#pragma once

#include "iceberg/planning/scan_plan.h"
#include "maintenance/compaction/compaction_files.h"

namespace floeline::maintenance::compacting {

/// Data files of one partition that are read together and rewritten as new ones. It is committed or abandoned whole.
struct Job {
  /// The partition's index among the group's candidates.
  std::size_t partition = 0;
  /// The job's inputs are [begin, end) of Plan::inputs.
  std::size_t begin = 0;
  std::size_t end = 0;
  std::int64_t bytes = 0;
};

/// A data file that is not rewritten.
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
  /// The data files that are not rewritten and have deletes.
  std::vector<KeptFile> kept;
  std::vector<Droppable> droppable;

  [[nodiscard]] const iceberg::Snapshot& snapshot() const { return *table.metadata->head(); }
  [[nodiscard]] std::span<const iceberg::LiveFile> inputs_of(const Job& job) const {
    return std::span(inputs).subspan(job.begin, job.end - job.begin);
  }
};

/// Plans from main, which must have a snapshot. The only rows read are position deletes that span data files.
Plan plan_group(const Context& context, const iceberg::Table& table, std::span<const Candidate> candidates,
                GroupFiles& files);

}  // namespace floeline::maintenance::compacting
