#pragma once

#include <optional>

#include "data/merge/patch.h"
#include "data/versions/versions.h"

// How resolve_order() compares an upsert's rows with what earlier batches left, so that arrival order does not matter.

namespace floeline::data {

struct OrderingOptions {
  std::int64_t now_micros = 0;
  /// Tombstones from before this time are ignored.
  std::int64_t oldest_kept_micros = 0;
  /// See PatchInputs for these three.
  bool null_is_absent = false;
  bool unavailable_is_absent = false;
  std::vector<int> doubtful_columns;
  /// Whether the change set's rules have `lacked_by_part`.
  bool lacks_columns = false;

  [[nodiscard]] bool folds() const { return null_is_absent || unavailable_is_absent || lacks_columns; }
};

/// What earlier batches left under the change set's identifiers. Each member is null if absent.
struct EarlierRows {
  std::shared_ptr<exec::RowBuckets> tombstones;
  /// See PatchInputs for these two.
  std::shared_ptr<exec::RowBuckets> stored;
  std::shared_ptr<exec::RowBuckets> sequences;
  /// As in VersionInputs.
  std::shared_ptr<exec::RowBuckets> kept_events;
  /// The change set's own events that an audit has set aside.
  std::vector<exec::Ordinal> withheld;
};

struct OrderedChanges {
  /// The rows whose sequence value is below that of their identifier's tombstone.
  std::vector<exec::Ordinal> outdated;
  /// A new tombstone for each delete, with `_change_type` last. Null if the rules have no sequence.
  exec::RowSourcePtr tombstones;
  /// The whole rows that folding produced. Set only if OrderingOptions::folds().
  std::optional<Patched> patched;
  /// In place of all those, if the rules have `history`.
  std::optional<Versions> versions;
};

/// A tombstone's columns: the identifier, the sequence unless it is in the identifier, and `_deleted_at`.
std::vector<iceberg::Field> tombstone_columns(const iceberg::Schema& schema, const MergeRules& rules);

exec::RowSourcePtr tombstones_before(exec::RowSourcePtr tombstones, std::int64_t micros);

/// Finds the rows that earlier deletes outdate, makes tombstones for the new deletes, and folds partial rows.
OrderedChanges resolve_order(const Context& context, const ChangeSet& changes, const OrderingOptions& options,
                             EarlierRows earlier);

}  // namespace floeline::data
