#pragma once

#include "data/merge/change_set.h"
#include "data/merge/row_locator.h"
#include "exec/exchange/key_set.h"
#include "exec/exchange/row_buckets.h"

namespace floeline::data {

/// Finds the rows that have a change set's identifiers, in its own table or another. The identifiers are kept in
/// memory.
class KeyLookup {
 public:
  KeyLookup(const Context& context, const ChangeSet& changes);

  /// Looks in the table's main, and returns one bucket. The `key` columns of `schema` must have the identifier's types.
  [[nodiscard]] std::shared_ptr<exec::RowBuckets> find(const iceberg::Table& table, const iceberg::Schema& schema,
                                                       const std::vector<int>& key, RowLocator* locator) const;
  /// Looks in `rows` instead of a table.
  [[nodiscard]] std::shared_ptr<exec::RowBuckets> find(const exec::RowSource& rows, const std::vector<int>& key) const;

 private:
  const Context& context_;
  exec::KeySet keys_;
  std::vector<ValueRanges> ranges_;
  /// The keys' hashes, for a RowLocator. Empty if there are more than it accepts.
  std::vector<std::uint64_t> hashes_;
};

}  // namespace floeline::data
