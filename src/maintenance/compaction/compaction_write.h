#pragma once

#include <set>

#include "maintenance/compaction/compaction_plan.h"
#include "maintenance/compaction/row_map.h"

namespace floeline::cluster {
class Cluster;
}

namespace floeline::maintenance::compacting {

/// What it takes to map deletes that land meanwhile onto a job's output.
struct JobTrace {
  explicit JobTrace(const Context& context) : rows(context) {}

  RowMap rows;
  /// For each input, the rows that position deletes had removed.
  std::vector<std::shared_ptr<const iceberg::PositionSet>> deleted_by_position;
};

struct JobOutput {
  /// Null if the job failed. A cluster's is fetched only if it is needed.
  std::function<const JobTrace&()> trace;
  /// In the order in which they were written.
  std::vector<iceberg::DataFile> files;
};

struct Written {
  /// One for each of the plan's jobs.
  std::vector<JobOutput> jobs;
  /// The merged position deletes of the folded files that have any, by the data file's path.
  std::unordered_map<std::string, iceberg::DataFile> folds;
  /// Why the first failed job did. One damaged file does not keep the other partitions from being compacted.
  std::optional<Error> failure;
};

/// Writes the plan's new files, its jobs on the cluster if there is one. If it throws, it has removed them.
Written write_plan(const Context& context, const Plan& plan, cluster::Cluster* cluster = nullptr);

/// The jobs alone, in this process. Those that have finished are in `written` even if it throws.
void write_jobs(const Context& context, const Plan& plan, Written& written);

/// Removes files that no commit has been told of. A failure is only a warning.
void discard_files(const Context& context, io::Storage& storage, const std::set<std::string>& paths);

/// The positions to delete from one data file.
struct NewDeletes {
  const iceberg::DataFile* data_file = nullptr;
  iceberg::PositionSet positions;
  std::int64_t sequence_number = 0;
};

/// Writes what `make` gives for each number below `count`, and gives the delete files by their data file's path.
std::unordered_map<std::string, iceberg::DataFile> write_position_deletes(
    const Context& context, const iceberg::Table& table, std::size_t count,
    const std::function<std::vector<NewDeletes>(std::size_t)>& make);

}  // namespace floeline::maintenance::compacting
