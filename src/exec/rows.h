#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/json/json.h"

namespace floeline::exec {

using Array = std::shared_ptr<arrow::Array>;
using Batch = std::shared_ptr<arrow::RecordBatch>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;

/// Gives the next batch, which is never empty, or null at the end. Used by one thread at a time.
using BatchStream = std::move_only_function<Batch()>;

/// Rows that tasks can read in parallel, split by split, and read again. Reading a split inside the task that consumes
/// it is the pipe exchange: the two stages fuse. Thread-safe; it must outlive its streams.
class RowSource {
 public:
  virtual ~RowSource() = default;

  [[nodiscard]] virtual SchemaPtr schema() const = 0;
  /// For sizing exchanges and ordering joins. Being wrong costs only speed.
  [[nodiscard]] virtual std::int64_t estimated_rows() const = 0;
  /// The splits, in order, are the order in which the rows arrived.
  [[nodiscard]] virtual std::size_t split_count() const = 0;
  /// The given columns, in the given order, without repeats. With none, batches still have their row counts.
  [[nodiscard]] virtual BatchStream open(std::size_t split, std::span<const int> columns) const = 0;

  /// Every column of one split.
  [[nodiscard]] BatchStream open_all(std::size_t split) const;

  /// How a task on another machine reads `count` splits from `first` on; see cluster/task_specs.h. Only rows that are
  /// stored, or made from stored ones, have a task spec.
  [[nodiscard]] Json task_spec(std::size_t first, std::size_t count) const;
  [[nodiscard]] Json task_spec() const;

 private:
  /// For at least one split.
  [[nodiscard]] virtual Json describe(std::size_t first, std::size_t count) const;
};

using RowSourcePtr = std::shared_ptr<const RowSource>;

/// The batches as a source, one split each.
RowSourcePtr rows_of(SchemaPtr schema, std::vector<Batch> batches);

/// The splits of each source in turn. They have one schema.
RowSourcePtr concatenate(SchemaPtr schema, std::vector<RowSourcePtr> sources);

/// The source with `transform` applied to each whole batch. It may give an empty one.
RowSourcePtr map_rows(RowSourcePtr source, SchemaPtr schema, std::function<Batch(const Batch&)> transform);
/// The same with a task spec, which gains the source's own under "of".
RowSourcePtr map_rows(RowSourcePtr source, SchemaPtr schema, std::function<Batch(const Batch&)> transform,
                      const Json& task_spec);

/// A source that is made when it is first read, for one that may never be. From then on it has that one's estimate.
RowSourcePtr lazy_rows(SchemaPtr schema, std::int64_t estimated_rows, std::function<RowSourcePtr()> make);

/// One stream as a source that can be read once. Its splits take turns at it, so only a single one keeps its order.
RowSourcePtr share_stream(SchemaPtr schema, BatchStream stream, std::size_t split_count);

/// The splits one after another. The stream keeps the source alive.
BatchStream read_in_order(RowSourcePtr source);

/// The first `count` rows, or all if there are fewer, as one batch that may be empty.
Batch head(const RowSource& source, std::int64_t count);

/// Every batch in order, on this thread.
void for_each_batch(const RowSource& source, const std::function<void(const Batch&)>& visit);

}  // namespace floeline::exec
