#pragma once

#include <atomic>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "exec/exchange/batch_store.h"
#include "io/storage.h"

// The exchange between stages on a cluster. A task writes its rows to one shuffle file, bucket after bucket, and a
// later task reads one range of each such file. They are in the tables' storage, so they outlive the executor and the
// driver.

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

void to_json(Json& json, const ShuffleFile& file);
void from_json(const Json& json, ShuffleFile& file);

/// Gathers a task's rows by bucket, in order, spilling past the budget. For one thread.
class ShuffleWriter {
 public:
  ShuffleWriter(const Context& context, exec::SchemaPtr schema)
      : context_(context), store_(context, std::move(schema)) {}

  void add(std::uint64_t bucket, const exec::Batch& rows);
  void add(std::uint64_t bucket, const exec::RowSource& rows);
  /// Each row to its own bucket.
  void scatter(const exec::Batch& rows, std::span<const std::size_t> buckets, std::size_t bucket_count);

  /// Under a fresh name in `folder`.
  ShuffleFile write(io::Storage& storage, const std::string& folder);

 private:
  const Context& context_;
  exec::BatchStore store_;
  std::map<std::uint64_t, std::vector<exec::StoredBatch>> buckets_;
};

/// A range of bytes in a shuffle file.
struct Extent {
  std::string location;
  std::int64_t offset = 0;
  std::int64_t length = 0;
  std::int64_t rows = 0;
};

/// Where shuffle files are read from.
struct ShuffleStorage {
  std::shared_ptr<io::Storage> storage;
  /// Set by a reader that finds a file gone or damaged, before it throws.
  std::atomic<bool>* is_lost = nullptr;
};

/// Whether the rows are read straight from shuffle files.
bool is_shuffled(const exec::RowSource& rows);
exec::RowSourcePtr open_shuffle_spec(const Context& context, ShuffleStorage storage, const Json& spec);

/// The driver's index of the shuffle files that some tasks wrote. Its row counts are exact.
class ShuffleFiles {
 public:
  ShuffleFiles(const Context& context, ShuffleStorage storage, exec::SchemaPtr schema)
      : context_(&context), storage_(std::move(storage)), schema_(std::move(schema)) {}

  void add(ShuffleFile file);
  /// The one under `key` in each task's result.
  void add(std::span<const Json> results, const char* key);

  [[nodiscard]] const exec::SchemaPtr& schema() const { return schema_; }
  [[nodiscard]] const std::vector<ShuffleFile>& list() const { return files_; }
  [[nodiscard]] std::int64_t row_count() const { return row_count_; }

  /// The buckets from `first` up to `end`, with a split for each shuffle file that has any.
  [[nodiscard]] exec::RowSourcePtr buckets(std::uint64_t first, std::uint64_t end) const;
  [[nodiscard]] exec::RowSourcePtr bucket(std::uint64_t number) const { return buckets(number, number + 1); }
  /// With a split for each segment.
  [[nodiscard]] exec::RowSourcePtr all() const;
  [[nodiscard]] exec::RowSourcePtr rows_in(std::vector<Extent> extents) const;

 private:
  const Context* context_;
  ShuffleStorage storage_;
  exec::SchemaPtr schema_;
  std::vector<ShuffleFile> files_;
  std::int64_t row_count_ = 0;
};

}  // namespace floeline::cluster
