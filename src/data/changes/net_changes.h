#pragma once

#include "data/changes/row_diff.h"
#include "iceberg/planning/change_plan.h"

namespace floeline::data {

/// The difference between the live rows of two snapshots, both read as `schema`. Null is the empty table.
/// Updates pair by the `identifier` columns, if there are any. Only files whose rows may differ are read.
///
/// `key` is for a caller that wants only those columns of the removed rows, and needs no pairs. Where updates are
/// spread over the table, little else of them may then be decoded.
RowDiff net_changes(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* from,
                    const iceberg::Snapshot* to, const iceberg::Schema& schema, std::span<const int> identifier,
                    std::span<const int> key = {});

struct ChangedRows {
  exec::RowSourcePtr removed;
  exec::RowSourcePtr added;
};

/// What net_changes() compares, for a caller that cancels identical rows by itself. They are read as they are asked
/// for.
ChangedRows changed_rows(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* from,
                         const iceberg::Snapshot* to, const iceberg::Schema& schema);

/// The same for some of the files that iceberg::plan_changes() gave.
ChangedRows changed_rows(const Context& context, const iceberg::Table& table,
                         std::span<const iceberg::ChangedFile> changed, const iceberg::Schema& schema);

}  // namespace floeline::data
