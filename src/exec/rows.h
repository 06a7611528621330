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
  /// An estimate, for sizing exchanges and ordering joins. Being wrong costs only speed.
  [[nodiscard]] virtual std::int64_t estimated_rows() const = 0;
  /// Splits are numbered in the order in which their rows arrived.
  [[nodiscard]] virtual std::size_t split_count() const = 0;
  /// Reads these columns of a split, in this order; none may repeat. With no columns, batches still have row counts.
  [[nodiscard]] virtual BatchStream open(std::size_t split, std::span<const int> columns) const = 0;

  /// Every column of one split.
  [[nodiscard]] BatchStream open_all(std::size_t split) const;

  /// The task spec with which another machine reads `count` splits from `first`; see cluster/task_specs.h. Only rows
  /// that are stored, or derived from stored ones, have a task spec.
  [[nodiscard]] Json task_spec(std::size_t first, std::size_t count) const;
  [[nodiscard]] Json task_spec() const;

 private:
  /// Implements task_spec(). `count` is at least 1.
  [[nodiscard]] virtual Json describe(std::size_t first, std::size_t count) const;
};

using RowSourcePtr = std::shared_ptr<const RowSource>;

/// The batches as a source, one split each.
RowSourcePtr rows_of(SchemaPtr schema, std::vector<Batch> batches);

/// The splits of each source in turn. All the sources must have `schema`.
RowSourcePtr concatenate(SchemaPtr schema, std::vector<RowSourcePtr> sources);

/// The source with `transform` applied to each batch, with all its columns. `transform` may return an empty batch.
RowSourcePtr map_rows(RowSourcePtr source, SchemaPtr schema, std::function<Batch(const Batch&)> transform);
/// A map_rows() that can run on a cluster. Its task spec is `task_spec`, with the source's spec added under "of".
RowSourcePtr map_rows(RowSourcePtr source, SchemaPtr schema, std::function<Batch(const Batch&)> transform,
                      const Json& task_spec);

/// A source that calls `make` only when it is first needed. Until then, its estimate is `estimated_rows`.
RowSourcePtr lazy_rows(SchemaPtr schema, std::int64_t estimated_rows, std::function<RowSourcePtr()> make);

/// Wraps a stream as a source that can be read once. The splits share the stream, so only one split keeps row order.
RowSourcePtr share_stream(SchemaPtr schema, BatchStream stream, std::size_t split_count);

/// The splits one after another. The stream keeps the source alive.
BatchStream read_in_order(RowSourcePtr source);

/// The first `count` rows, or all if there are fewer, as one batch that may be empty.
Batch head(const RowSource& source, std::int64_t count);

/// Calls `visit` for every batch in order, on this thread.
void for_each_batch(const RowSource& source, const std::function<void(const Batch&)>& visit);

}  // namespace floeline::exec
