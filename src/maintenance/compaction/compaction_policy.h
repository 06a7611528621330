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
  /// By position.
  std::int64_t deleted_rows = 0;
  /// Those that hold deletes for this file alone.
  std::int32_t own_delete_files = 0;
  bool has_equality_deletes = false;
  /// The policy's verdict.
  bool is_rewritten = false;

  static FileDigest of(const iceberg::DataFile& file);

  [[nodiscard]] std::int64_t live_rows() const { return std::max<std::int64_t>(rows - deleted_rows, 0); }
  [[nodiscard]] std::int64_t live_bytes() const;
};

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
  /// equality deletes that reach it, and `debt_left` gives those that apply to a file not marked so far.
  void choose(std::span<FileDigest> files, std::int64_t newest_equality,
              const std::function<EqualityDebt()>& debt_left) const;

  [[nodiscard]] bool is_small(std::int64_t bytes) const { return bytes < target_bytes_ / 2; }
  [[nodiscard]] std::int64_t target_bytes() const { return target_bytes_; }
  /// As many bytes as cost a reader about what opening one more file does.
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

/// The equality deletes of an unpartitioned spec reach every other spec too, and must stay while a file there is older.
/// This is the lowest sequence number of such files, or kNoSequenceNumber.
std::int64_t oldest_in_reach_of(const iceberg::PartitionSpec& spec, std::span<const iceberg::ManifestFile> manifests);

/// For a deletion vector, only its share of the Puffin file.
std::int64_t stored_bytes_of(const iceberg::DataFile& file);

}  // namespace floeline::maintenance::compacting
