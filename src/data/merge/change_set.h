#pragma once

#include <map>

#include "data/columns/value_ranges.h"
#include "data/merge/merge_rules.h"
#include "exec/exchange/batch_store.h"
#include "exec/exchange/hash_exchange.h"
#include "exec/exchange/row_marks.h"
#include "iceberg/metadata/partition.h"

namespace floeline::data {

/// The columns of a change set's batches: the table's, then each row's ordinal.
exec::SchemaPtr with_ordinal(const iceberg::Schema& schema);

/// The rows that a run wants in a table, held so that they can be merged into it, and merged again if main moves.
///
/// Rows are moved once, into their partitions. Only their keys cross the hash exchange, and what the Resolve stage
/// decides comes back as one bit for each row.
class ChangeSet {
 public:
  struct PartitionBatches {
    iceberg::Partition partition;
    /// The batches in order of arrival, each under its Slice::first. Their columns are those of with_ordinal().
    std::vector<std::pair<exec::Ordinal, exec::StoredBatch>> batches;
  };

  /// The rows of one batch that lie in one partition, with all that is needed to restore them.
  struct Slice {
    /// The ordinal of the first row of the batch that this slice was cut from.
    exec::Ordinal first = 0;
    /// The rows' size as the BatchStore estimated it, which decides how writing is divided into tasks.
    std::int64_t bytes = 0;
    exec::Batch rows;
    std::vector<bool> is_delete;
  };

  /// Slices whose rows are serialized in one buffer.
  struct PackedSlices {
    std::shared_ptr<arrow::Buffer> bytes;
    /// In these slices `rows` is null, and `is_delete` is empty if there are no deletes.
    std::vector<Slice> slices;
    /// Where each slice's rows are in `bytes`.
    std::vector<exec::SpillFile::Extent> messages;
  };

  /// On a cluster, all shards of one change set must be given the same `seed` for their fingerprints.
  ChangeSet(const Context& context, iceberg::Schema schema, iceberg::PartitionSpec spec, MergeRules rules,
            std::int64_t expected_rows, std::optional<std::uint64_t> seed = std::nullopt);

  /// Reads `rows`, which have the schema's columns and optionally a last `_change_type`. They count as arriving after
  /// those added before. Throws Input, with examples, for a NULL in the identifier, the sequence or a required column.
  void add(const exec::RowSource& rows);
  /// Repeats an add() of another change set from its saved slices, which `read` returns in `task_count` groups. The
  /// rows stay serialized, since those whose files are already written may never be needed again.
  void restore(std::span<const std::int64_t> split_rows, std::size_t task_count,
               const std::function<PackedSlices(std::size_t)>& read);
  /// Call it after the last add().
  void finish();

  [[nodiscard]] const iceberg::Schema& schema() const { return schema_; }
  [[nodiscard]] const iceberg::PartitionSpec& spec() const { return spec_; }
  [[nodiscard]] const MergeRules& rules() const { return rules_; }
  [[nodiscard]] std::uint64_t fingerprint_seed() const { return seed_; }
  [[nodiscard]] const exec::RowNumbering& numbering() const { return numbering_; }
  [[nodiscard]] std::int64_t row_count() const { return numbering_.row_count(); }
  [[nodiscard]] const exec::HashExchange& keys() const { return keys_; }
  [[nodiscard]] const std::map<std::string, PartitionBatches>& partitions() const { return partitions_; }
  [[nodiscard]] const exec::BatchStore& store() const { return store_; }

  [[nodiscard]] Slice slice(exec::Ordinal first, const exec::StoredBatch& stored) const;

  /// Calls `visit` with every slice, on all threads.
  void for_each_slice(const std::function<void(const Slice&)>& visit) const;
  [[nodiscard]] std::int64_t delete_count() const;

  [[nodiscard]] std::vector<iceberg::Field> identifier_fields() const {
    return data::identifier_fields(schema_, rules_);
  }
  /// A filter that passes every stored row whose identifier is in this change set.
  [[nodiscard]] iceberg::Expression identifier_filter() const;
  /// The identifiers of a few rows, for a message. Slow.
  [[nodiscard]] std::string describe(std::span<const exec::Ordinal> rows) const;

 private:
  class KeyWriter;

  std::int64_t add_split(const exec::RowSource& rows, std::size_t split);
  void check_nulls(const exec::Batch& batch, const std::vector<bool>& is_delete) const;
  void note_deletes(const Slice& slice);
  void store_rows(const exec::Batch& numbered, exec::Ordinal first);
  void keep(iceberg::Partition partition, exec::Ordinal first, exec::StoredBatch stored);

  const Context& context_;
  iceberg::Schema schema_;
  iceberg::PartitionSpec spec_;
  MergeRules rules_;
  std::uint64_t seed_;
  exec::RowNumbering numbering_;
  exec::HashExchange keys_;
  exec::BatchStore store_;
  std::mutex mutex_;
  std::map<std::string, PartitionBatches> partitions_;
  std::vector<ValueRanges> identifier_ranges_;
  /// Which rows are deletes, by each batch's first ordinal. Batches without deletes have no entry.
  std::map<exec::Ordinal, std::vector<bool>> deletes_;
};

}  // namespace floeline::data
