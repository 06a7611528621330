#pragma once

#include "iceberg/planning/partition_set.h"
#include "maintenance/compaction/compaction.h"
#include "maintenance/compaction/compaction_policy.h"

namespace floeline::maintenance::compacting {

/// A partition, and what compacting it would take.
struct Candidate {
  PartitionHealth health;
  int spec_id = 0;
  iceberg::Partition partition;
  /// The benefit, for ranking: the files saved, plus the bytes of deleted rows in units of Policy::open_cost_bytes().
  std::int64_t score = 0;
  /// How many files compaction would remove. Zero if the partition is healthy.
  std::int64_t work = 0;
  /// Whether the partition has an ORC or encrypted file, or a spec that cannot be written.
  bool is_unsupported = false;
  /// Whether the partition has equality deletes that older files of other specs still need.
  bool has_deletes_held_elsewhere = false;
  CompactionResult estimate;

  /// The memory needed to plan the partition, counted in manifest entries.
  std::int64_t weight = 0;
  std::int64_t rewritten_bytes = 0;
  /// Set if the partition is too large for one group: the sorted path hashes of the data files to compact first.
  std::optional<std::vector<std::uint64_t>> portion;

  [[nodiscard]] std::string key() const { return iceberg::partition_key(spec_id, partition); }
  /// A dummy file that stands for the partition in a PartitionSet.
  [[nodiscard]] iceberg::DataFile as_file() const { return {.spec_id = spec_id, .partition = partition}; }
};

struct SurveyScope {
  iceberg::Expression filter;
  /// If set, only these partitions are surveyed.
  const iceberg::PartitionSet* partitions = nullptr;
};

/// Assesses main's partitions from their manifests, and visits each in no particular order. It keeps 48 bytes for each
/// entry, and makes several passes over the manifests if even that would not fit in memory.
void survey(const Context& context, const iceberg::Table& table, const SurveyScope& scope,
            const std::function<void(Candidate)>& visit);

/// Sorts the worst partitions first, in a deterministic order.
void sort_worst_first(std::vector<Candidate>& candidates);

}  // namespace floeline::maintenance::compacting
