#pragma once

#include "data/index/index_notes.h"
#include "data/merge/change_set.h"
#include "exec/exchange/key_set.h"
#include "exec/exchange/row_buckets.h"
#include "iceberg/metadata/table.h"

namespace floeline::data {

/// Finds the rows that have a change set's identifiers, in its own table or another. The identifiers are kept in
/// memory, and the change set must outlive this.
class KeyLookup {
 public:
  KeyLookup(const Context& context, const ChangeSet& changes);

  /// Looks in the table's main. The `key` columns of `schema` must have the identifier's types.
  [[nodiscard]] std::shared_ptr<exec::RowBuckets> find(const iceberg::Table& table, const iceberg::Schema& schema,
                                                       const std::vector<int>& key, IndexNotes& notes) const;
  /// Looks in `rows` instead of a table.
  [[nodiscard]] std::shared_ptr<exec::RowBuckets> find(const exec::RowSource& rows, const std::vector<int>& key) const;

 private:
  const Context& context_;
  exec::KeySet keys_;
  std::vector<ValueRanges> ranges_;
  const ChangeSet& changes_;
};

}  // namespace floeline::data
