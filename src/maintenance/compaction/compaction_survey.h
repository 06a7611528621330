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
  /// The files saved, and the deleted rows dropped, priced in files.
  std::int64_t score = 0;
  /// How many files it would remove. Zero if it is healthy.
  std::int64_t work = 0;
  /// It has an ORC or encrypted file, or its spec cannot be written.
  bool is_unsupported = false;
  /// It has equality deletes that older files of other specs need.
  bool has_deletes_held_elsewhere = false;
  CompactionResult estimate;

  /// The memory that planning it takes, in entries.
  std::int64_t weight = 0;
  std::int64_t rewritten_bytes = 0;
  /// If it is too much for one group: the hashes of the paths of the data files to take first, ascending.
  std::optional<std::vector<std::uint64_t>> portion;

  [[nodiscard]] std::string key() const { return iceberg::partition_key(spec_id, partition); }
  /// A file that stands for it in a PartitionSet.
  [[nodiscard]] iceberg::DataFile as_file() const { return {.spec_id = spec_id, .partition = partition}; }
};

struct SurveyScope {
  iceberg::Expression filter;
  /// If set, only these.
  const iceberg::PartitionSet* partitions = nullptr;
};

/// Judges main's partitions from their manifests, and visits each, in no particular order. It keeps 48 bytes of an
/// entry, and reads the manifests several times over if even those would not fit.
void survey(const Context& context, const iceberg::Table& table, const SurveyScope& scope,
            const std::function<void(Candidate)>& visit);

/// The worst first, in an order that depends on nothing but the table.
void sort_worst_first(std::vector<Candidate>& candidates);

}  // namespace floeline::maintenance::compacting
