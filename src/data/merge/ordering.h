#pragma once

#include <optional>

#include "data/merge/patch.h"

// What earlier batches left, set against an upsert's rows so that their order of arrival does not matter.

namespace floeline::data {

struct OrderingOptions {
  std::int64_t now_micros = 0;
  /// Older tombstones count for nothing.
  std::int64_t oldest_kept_micros = 0;
  /// As in PatchInputs.
  bool null_is_absent = false;
  bool unavailable_is_absent = false;
  std::vector<int> doubtful_columns;
  /// Whether the change set's rules have `lacked_by_part`.
  bool lacks_columns = false;

  [[nodiscard]] bool folds() const { return null_is_absent || unavailable_is_absent || lacks_columns; }
};

/// Entries with the change set's identifiers, each in one bucket. Null where there are none.
struct EarlierRows {
  std::shared_ptr<exec::RowBuckets> tombstones;
  /// These two are as in PatchInputs.
  std::shared_ptr<exec::RowBuckets> stored;
  std::shared_ptr<exec::RowBuckets> sequences;
};

struct OrderedChanges {
  /// The rows that a tombstone outranks.
  std::vector<exec::Ordinal> outdated;
  /// One for each delete, with `_change_type` last. Null without a sequence.
  exec::RowSourcePtr tombstones;
  /// If the terms fold.
  std::optional<Patched> patched;
};

/// The identifier, the sequence unless it is a part of that, and `_deleted_at`.
std::vector<iceberg::Field> tombstone_columns(const iceberg::Schema& schema, const MergeRules& rules);

exec::RowSourcePtr tombstones_before(exec::RowSourcePtr tombstones, std::int64_t micros);

OrderedChanges resolve_order(const Context& context, const ChangeSet& changes, const OrderingOptions& terms,
                             EarlierRows earlier);

}  // namespace floeline::data
