#pragma once

// Which files are worth rewriting. docs/compaction.md gives the rules and their reasons.

#include <functional>

#include "base/context.h"
#include "iceberg/manifests/manifest.h"

namespace floeline::maintenance::compacting {

/// All that the policy needs to know of a data file. It is small, because ranking holds millions.
struct FileDigest {
  std::uint64_t path_hash = 0;
  std::int64_t sequence_number = 0;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  /// The rows removed by position deletes.
  std::int64_t deleted_rows = 0;
  /// The number of delete files that refer to this data file alone.
  std::int32_t own_delete_files = 0;
  bool has_equality_deletes = false;
  /// The policy's verdict.
  bool is_rewritten = false;

  static FileDigest of(const iceberg::DataFile& file);

  [[nodiscard]] std::int64_t live_rows() const { return std::max<std::int64_t>(rows - deleted_rows, 0); }
  [[nodiscard]] std::int64_t live_bytes() const;
};

/// The equality delete files, and the rows in them, that readers of a partition would still have to apply.
struct EqualityDebt {
  std::int64_t files = 0;
  std::int64_t rows = 0;
};

/// How much one commit takes on, so that memory stays bounded and a long compaction shows progress.
struct GroupLimits {
  std::int64_t partitions = 0;
  std::int64_t entries = 0;
  std::int64_t rewritten_bytes = 0;
};

class Policy {
 public:
  Policy(const Context& context, const iceberg::TableMetadata& metadata);

  /// Sets `is_rewritten` for the files of one partition. `newest_equality` is the highest sequence number among the
  /// equality deletes that apply to the partition. `debt_left` counts those that apply to a file not marked so far.
  void choose(std::span<FileDigest> files, std::int64_t newest_equality,
              const std::function<EqualityDebt()>& debt_left) const;

  [[nodiscard]] bool is_small(std::int64_t bytes) const { return bytes < target_bytes_ / 2; }
  [[nodiscard]] std::int64_t target_bytes() const { return target_bytes_; }
  /// The number of bytes that take about as long to read as one more file takes to open.
  [[nodiscard]] std::int64_t open_cost_bytes() const { return open_cost_bytes_; }
  [[nodiscard]] const GroupLimits& limits() const { return limits_; }

 private:
  void add_small_files(std::span<FileDigest> files) const;
  [[nodiscard]] bool is_overdue(const EqualityDebt& debt, std::span<const FileDigest> files) const;

  std::int64_t target_bytes_;
  std::int64_t open_cost_bytes_;
  GroupLimits limits_;
};

constexpr std::int64_t kNoSequenceNumber = std::numeric_limits<std::int64_t>::max();

/// The lowest sequence number among other specs' data files if `spec` is unpartitioned, or else kNoSequenceNumber. The
/// equality deletes of an unpartitioned spec apply to every spec, and must stay while any file there is older.
std::int64_t oldest_in_reach_of(const iceberg::PartitionSpec& spec, std::span<const iceberg::ManifestFile> manifests);

/// The file's size. For a deletion vector, only its share of the Puffin file.
std::int64_t stored_bytes_of(const iceberg::DataFile& file);

}  // namespace floeline::maintenance::compacting
