#pragma once

#include "exec/exchange/bloom_filter.h"
#include "exec/exchange/hash_exchange.h"
#include "exec/rows.h"
#include "iceberg/metadata/table.h"
#include "sinks/shape.h"

namespace floeline::sinks {

/// The net changes between two snapshots, encoded and in the order of their keys' hashes. That order depends on nothing
/// but the keys, so one number says how far a delivery has come. A hash exchange gives it for the price of sorting each
/// bucket, and spills what does not fit.
class ChangeFeed {
 public:
  /// Reads the changes whose order is at least `cursor`. Null is the empty table. `context` and `shape` outlive it.
  ChangeFeed(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* from,
             const iceberg::Snapshot* to, const Shape& shape, std::uint64_t cursor);

  /// Adds a delete for each key that the sink holds and the changes lack.
  void delete_others(Sink& sink);

  /// Gives up to `most` changes at a time, or more only to keep those of one order together. Call it once.
  void for_each(std::size_t most, const std::function<void(std::span<const Change>)>& visit);

 private:
  enum class Role : char;

  /// With a filter, only the rows whose keys may be in it.
  void add_rows(const exec::RowSource& rows, Role role, const exec::BloomFilter* filter = nullptr);
  void settle(std::span<exec::Record> of_one_key, std::vector<Change>& changes) const;

  const Context& context_;
  const Shape& shape_;
  std::uint64_t cursor_;
  /// For the fingerprints by which removed and added rows cancel. None if there is only one side.
  std::optional<std::uint64_t> seed_;
  std::optional<exec::HashExchange> exchange_;
};

}  // namespace floeline::sinks
