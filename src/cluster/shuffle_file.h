#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "exec/exchange/batch_store.h"
#include "io/storage.h"

// The exchange between stages on a cluster. A task leaves its rows in one file, a shuffle file, bucket after bucket; a
// later task reads one stretch of each. Kept in the tables' storage, they outlive both the executor and the driver.

namespace floeline::cluster {

/// The rows of one bucket in a shuffle file.
struct Segment {
  std::uint64_t bucket = 0;
  std::int64_t offset = 0;
  std::int64_t length = 0;
  std::int64_t rows = 0;
};

struct ShuffleFile {
  /// Empty if it has no rows, and so no file.
  std::string location;
  /// By bucket.
  std::vector<Segment> segments;

  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] std::int64_t size_bytes() const {
    return segments.empty() ? 0 : segments.back().offset + segments.back().length;
  }
};

void to_json(Json& json, const ShuffleFile& shuffle_file);
void from_json(const Json& json, ShuffleFile& shuffle_file);

/// Gathers a task's rows by bucket, in order, spilling past the budget. For one thread.
class ShuffleWriter {
 public:
  ShuffleWriter(const Context& context, exec::SchemaPtr schema)
      : context_(context), store_(context, std::move(schema)) {}

  void add(std::uint64_t bucket, const exec::Batch& rows);
  void add(std::uint64_t bucket, const exec::RowSource& rows);
  /// Each row to its own bucket.
  void scatter(const exec::Batch& rows, std::span<const std::size_t> buckets, std::size_t bucket_count);

  ShuffleFile write(io::Storage& storage, const std::string& location);

 private:
  const Context& context_;
  exec::BatchStore store_;
  std::map<std::uint64_t, std::vector<exec::StoredBatch>> buckets_;
};

/// A stretch of a shuffle file.
struct Extent {
  std::string location;
  std::int64_t offset = 0;
  std::int64_t length = 0;
  std::int64_t rows = 0;
};

/// Whether they lie in shuffle files just as they are.
bool is_shuffled(const exec::RowSource& rows);
exec::RowSourcePtr open_shuffle_spec(const Context& context, std::shared_ptr<io::Storage> storage,
                                     const Json& task_spec);

/// What the tasks of some stages left, as the driver knows it. The estimates of its rows are exact.
class ShuffleFiles {
 public:
  ShuffleFiles(const Context& context, std::shared_ptr<io::Storage> storage, exec::SchemaPtr schema)
      : context_(&context), storage_(std::move(storage)), schema_(std::move(schema)) {}

  void add(ShuffleFile shuffle_file);
  /// The one under `key` in each task's result.
  void add(std::span<const Json> results, const char* key);

  [[nodiscard]] const exec::SchemaPtr& schema() const { return schema_; }
  [[nodiscard]] const std::vector<ShuffleFile>& list() const { return shuffle_files_; }
  [[nodiscard]] std::int64_t row_count() const { return row_count_; }

  /// The buckets from `first` up to `end`, with a split for each shuffle file that has any.
  [[nodiscard]] exec::RowSourcePtr buckets(std::uint64_t first, std::uint64_t end) const;
  [[nodiscard]] exec::RowSourcePtr bucket(std::uint64_t number) const { return buckets(number, number + 1); }
  /// With a split for each segment.
  [[nodiscard]] exec::RowSourcePtr all() const;
  [[nodiscard]] exec::RowSourcePtr rows_in(std::vector<Extent> extents) const;

 private:
  const Context* context_;
  std::shared_ptr<io::Storage> storage_;
  exec::SchemaPtr schema_;
  std::vector<ShuffleFile> shuffle_files_;
  std::int64_t row_count_ = 0;
};

}  // namespace floeline::cluster
