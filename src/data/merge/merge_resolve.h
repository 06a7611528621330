#pragma once

#include "data/columns/change_type.h"
#include "data/merge/change_set.h"
#include "data/merge/ownership.h"
#include "data/scan/position_exchange.h"

namespace floeline::data {

/// What becomes of each row of a change set.
struct Resolution {
  /// Deletes, and rows that lost, change nothing or were withheld.
  exec::RowMarks unwritten;
  /// By row number, the id that each update keeps. Empty where the table has no row lineage or no rows.
  std::vector<std::int64_t> row_ids;
  ChangeCounts counts;

  /// The rows to write of a batch from the change set's store.
  [[nodiscard]] std::vector<std::int32_t> written_rows_of(const exec::Batch& batch) const;
  /// For such a batch. An update keeps its row's id; what is NULL, a reader inherits from the commit.
  [[nodiscard]] exec::Array row_ids_of(const exec::Batch& batch, const exec::RowNumbering& numbering) const;
};

/// The Resolve stage. Bucket by bucket, it chooses each key's winner and settles it against the stored candidates,
/// adding those that must go to `deletions`. A `withheld` winner is not written, and leaves its stored row be. Throws
/// Input, with examples, on duplicate identifiers. If the change set `owns_rows`, meeting one that it does not is that
/// too.
Resolution resolve(const Context& context, const ChangeSet& changes, bool owns_rows, const exec::RowMarks& withheld,
                   bool has_row_ids, const exec::HashExchange& candidates, PositionExchange& deletions);

}  // namespace floeline::data
