#pragma once

#include <set>

#include "maintenance/compaction/compaction_plan.h"
#include "maintenance/compaction/row_map.h"

namespace floeline::cluster {
class Cluster;
}

namespace floeline::maintenance::compacting {

/// What is needed to map deletes that land during compaction onto a job's output.
struct JobTrace {
  explicit JobTrace(const Context& context) : rows(context) {}

  RowMap rows;
  /// For each input, the rows that position deletes had already removed when the job read it.
  std::vector<std::shared_ptr<const iceberg::PositionSet>> deleted_by_position;
};

struct JobOutput {
  /// Returns the job's trace, which is fetched from a cluster only on demand. Empty if the job failed.
  std::function<const JobTrace&()> trace;
  /// The new data files, in the order in which they were written.
  std::vector<iceberg::DataFile> files;
};

struct Written {
  /// One for each of the plan's jobs.
  std::vector<JobOutput> jobs;
  /// The merged position deletes of each KeptFile that `is_folded`, by the data file's path.
  std::unordered_map<std::string, iceberg::DataFile> folds;
  /// The error of the first failed job. One damaged file does not keep the other partitions from being compacted.
  std::optional<Error> failure;
};

/// Writes the plan's new files, running its jobs on the cluster if there is one. If it throws, it removes its output.
Written write_plan(const Context& context, const Plan& plan, cluster::Cluster* cluster = nullptr);

/// Runs only the plan's jobs, in this process. Those that have finished are in `written` even if it throws.
void write_jobs(const Context& context, const Plan& plan, Written& written);

/// Deletes files that were never part of any commit attempt. A failure is only a warning.
void discard_files(const Context& context, io::Storage& storage, const std::set<std::string>& paths);

/// The positions to delete from one data file.
struct NewDeletes {
  const iceberg::DataFile* data_file = nullptr;
  iceberg::PositionSet positions;
  std::int64_t sequence_number = 0;
};

/// Writes the deletes that `make` returns for each index below `count`. The result is keyed by data file path.
std::unordered_map<std::string, iceberg::DataFile> write_position_deletes(
    const Context& context, const iceberg::Table& table, std::size_t count,
    const std::function<std::vector<NewDeletes>(std::size_t)>& make);

}  // namespace floeline::maintenance::compacting
