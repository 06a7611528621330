#pragma once

#include "exec/exchange/bloom_filter.h"
#include "exec/exchange/hash_exchange.h"
#include "exec/rows.h"
#include "iceberg/metadata/table.h"
#include "sinks/shape.h"

namespace floeline::sinks {

/// The net changes between two snapshots, encoded and sorted by the hashes of their keys. That order depends only on
/// the keys, so one number, the cursor, says how far a delivery has come. The changes pass through a hash exchange,
/// which spills what does not fit and leaves only each bucket to sort.
class ChangeFeed {
 public:
  /// Reads the changes whose Change::order is at least `cursor`. A null snapshot is the empty table. `context` and
  /// `shape` must outlive the feed.
  ChangeFeed(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* from,
             const iceberg::Snapshot* to, const Shape& shape, std::uint64_t cursor);

  /// For a resync: adds a delete for each key that the sink holds and the changes lack.
  void delete_others(Sink& sink);

  /// Visits up to `most` changes at a time, or more only to keep those with one `order` together. Call it once.
  void for_each(std::size_t most, const std::function<void(std::span<const Change>)>& visit);

 private:
  enum class Role : char;

  /// Encodes the rows into the exchange. With a filter, it adds only the rows whose keys may be in it.
  void add_rows(const exec::RowSource& rows, Role role, const exec::BloomFilter* filter = nullptr);
  void settle(std::span<exec::Record> of_one_key, std::vector<Change>& changes) const;

  const Context& context_;
  const Shape& shape_;
  std::uint64_t cursor_;
  /// Seeds the fingerprints by which removed and added rows cancel. Empty unless there are both kinds.
  std::optional<std::uint64_t> seed_;
  std::optional<exec::HashExchange> exchange_;
};

}  // namespace floeline::sinks
