#pragma once

#include "data/changes/piece_scan.h"

namespace floeline::data {

/// Whether the pieces are mostly updates by merge-on-read, in most pages of much of a table that had `table_rows`.
bool updates_are_widespread(const Context& context, std::span<const Piece> pieces, std::int64_t table_rows);

/// Takes the removed rows that a DiscriminatingColumn shows to equal none of `added` out of `pieces`, and gives them.
/// Their `key` is at hand, and any other column is decoded when it is asked for. Null if no column tells.
exec::RowSourcePtr take_rows_known_to_differ(const Context& context, const iceberg::Table& table,
                                             const iceberg::Schema& schema, const exec::RowSource& added,
                                             std::span<const int> key, std::vector<Piece>& pieces);

}  // namespace floeline::data
