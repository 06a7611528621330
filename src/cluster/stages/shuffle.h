#pragma once

#include <optional>

#include "cluster/cluster.h"
#include "cluster/tasks/task_context.h"

// Moving rows between tasks: keeping them as they are, or regrouping them by key.

namespace floeline::cluster {

/// It mixes the hash first, since a task's own exchanges need all values of the top bits to occur.
std::size_t shard_of(std::uint64_t hash, std::size_t shard_count);

/// What to do with each row.
struct Shuffle {
  /// Shards are buckets. With none, the rows are only looked at.
  std::size_t shard_count = 0;
  /// The columns whose hash chooses the shard. With none, any shard will do.
  std::vector<int> key;
  /// If set, the hash is that of the key's fingerprint, as when a merge matches rows by content.
  std::optional<std::uint64_t> content_seed;
  /// The last column holds each row's shard, and is dropped.
  bool is_numbered = false;
  bool keeps_hashes = false;
  /// The types of the key's columns, if their ranges are wanted.
  std::vector<iceberg::TypeId> range_types;
  bool counts_deletes = false;
};

/// What one or more shuffles of the same kind gave.
struct Shuffled {
  Shuffled(Cluster& cluster, exec::SchemaPtr schema);

  ShuffleFiles rows;
  ShuffleFiles hashes;
  std::vector<data::ValueRanges> ranges;
  std::int64_t deletes = 0;
};

void shuffle(Cluster& cluster, const std::string& stage, const exec::RowSource& rows, const Shuffle& how,
             Shuffled& into);

/// As Engine::keep().
exec::RowSourcePtr keep(Cluster& cluster, const std::string& stage, const exec::RowSource& rows);
/// In segments of about `segment_rows`, so that later tasks can share them out.
ShuffleFile save_in_segments(TaskContext& task_context, const exec::RowSource& rows, std::int64_t segment_rows);

/// Describes a Bloom filter of the hashes for open_key_filter(). Past what a task's memory holds, it lets more through.
Json make_key_filter(Cluster& cluster, const ShuffleFiles& hashes);

/// As data::diff_rows().
data::RowDiff diff(Cluster& cluster, const exec::RowSourcePtr& before, const exec::RowSourcePtr& after,
                   std::span<const int> identifier);

Json keep_task(TaskContext& task_context, const Json& task);
Json shuffle_task(TaskContext& task_context, const Json& task);
Json filter_task(TaskContext& task_context, const Json& task);
Json diff_task(TaskContext& task_context, const Json& task);

}  // namespace floeline::cluster
