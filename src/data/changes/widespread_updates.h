#pragma once

#include "data/changes/piece_scan.h"

namespace floeline::data {

/// Whether take_rows_known_to_differ() is worth trying: the change is mostly merge-on-read updates, and they lie in
/// most pages of a large part of the table, which had `table_rows` rows.
bool updates_are_widespread(const Context& context, std::span<const Piece> pieces, std::int64_t table_rows);

/// Finds the removed rows that a DiscriminatingColumn shows to equal no row of `added`, takes them out of `pieces`, and
/// returns them. Their `key` is already decoded; other columns are read on demand. Null if there is no such column.
exec::RowSourcePtr take_rows_known_to_differ(const Context& context, const iceberg::Table& table,
                                             const iceberg::Schema& schema, const exec::RowSource& added,
                                             std::span<const int> key, std::vector<Piece>& pieces);

}  // namespace floeline::data
