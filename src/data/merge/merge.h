#pragma once

#include "data/merge/merge_resolve.h"
#include "data/scan/table_scan.h"
#include "data/write/write_log.h"

namespace floeline::data {

/// The merge of a change set into one snapshot of its table. The constructor decides everything but writes nothing.
class Merge {
 public:
  /// `base` is null for a table with no snapshot. `changes` must outlive this. `notes` may be null.
  Merge(const Context& context, iceberg::Table table, const iceberg::Snapshot* base, const ChangeSet& changes,
        const Ownership& ownership, const exec::RowMarks& withheld, IndexNotes* notes = nullptr);

  [[nodiscard]] const ChangeCounts& counts() const { return resolution_.counts; }

  /// The rows that write() adds, with each one's ordinal as a last column. The Merge must outlive them.
  [[nodiscard]] exec::RowSourcePtr rows_to_write() const;

  /// Writes the new rows and removes the old, by delete files or by rewriting files, as `write.merge.mode` says.
  [[nodiscard]] iceberg::FileChanges write(WriteLog* log = nullptr) const;

 private:
  Resolution decide(const Ownership& ownership, const exec::RowMarks& withheld, IndexNotes* notes);

  const Context& context_;
  iceberg::Table table_;
  const ChangeSet& changes_;
  TableScan stored_;
  PositionExchange deletions_;
  Resolution resolution_;
};

/// The identifier's columns of every row of the change set, which must outlive the result.
exec::RowSourcePtr identifiers_of(const ChangeSet& changes);

}  // namespace floeline::data
