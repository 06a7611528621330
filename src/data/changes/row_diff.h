#pragma once

#include "base/context.h"
#include "data/columns/change_type.h"
#include "exec/rows.h"

namespace floeline::data {

/// The difference between two multisets of rows. Both sides have the rows' columns and then `_change_type`.
struct RowDiff {
  /// DELETE and UPDATE_BEFORE.
  exec::RowSourcePtr removed;
  /// UPDATE_AFTER and INSERT.
  exec::RowSourcePtr added;
  ChangeCounts counts;
  /// Reading any column of the removed rows but the key that net_changes() was given costs much of the table.
  bool has_only_keys_at_hand = false;

  /// The removed rows, then the added ones.
  [[nodiscard]] exec::RowSourcePtr all() const;
};

exec::SchemaPtr with_change_type(const exec::SchemaPtr& schema);
exec::RowSourcePtr all_as(ChangeType type, exec::RowSourcePtr rows);

/// Identical rows cancel, one for one. Of the rest, those with one value in `identifier` pair up as updates.
///
/// Only fingerprints cross the exchange. The rows that remain are then fetched by reading the sources again, so each
/// split must give its rows in the same order every time. With nothing on one side, the other is not read at all, and
/// its count is its estimate.
RowDiff diff_rows(const Context& context, const exec::RowSourcePtr& before, const exec::RowSourcePtr& after,
                  std::span<const int> identifier);

}  // namespace floeline::data
