#include "maintenance/compaction/compaction_policy.h"

#include <algorithm>

#include "base/hash.h"
#include "data/write/file_writer.h"

namespace floeline::maintenance::compacting {
namespace {

/// A file is rewritten once one row in this many is deleted.
constexpr std::int64_t kRowsPerToleratedDelete = 10;
constexpr std::int64_t kToleratedEqualityFiles = 32;
/// A small file is merged only if it has at most this many times the rows of all the files that it joins. So a rewrite
/// moves a row to a file at least 1.5 times as large, and each file left unmerged is about three times the one before.
constexpr std::int64_t kMergeRatio = 2;

GroupLimits limits_for(const Context& context, std::int64_t target_bytes) {
  // A group's entries are held several times over: as read, as planned, and as committed.
  constexpr std::int64_t kBytesPerEntry = 4096;
  const std::int64_t targets = std::max<std::int64_t>(32, 4 * static_cast<std::int64_t>(context.pool.threads()));
  return {.partitions = 256,
          .entries = std::clamp<std::int64_t>(context.memory.buffer_bytes() / kBytesPerEntry, 64, 65'536),
          .rewritten_bytes = target_bytes * targets};
}

}  // namespace

FileDigest FileDigest::of(const iceberg::DataFile& file) {
  return {.path_hash = hash_key(file.path),
          .sequence_number = file.data_sequence_number,
          .rows = file.record_count,
          .bytes = file.size_bytes};
}

std::int64_t FileDigest::live_bytes() const {
  return rows == 0 ? 0 : static_cast<std::int64_t>(iceberg::Int128{bytes} * live_rows() / rows);
}

Policy::Policy(const Context& context, const iceberg::TableMetadata& metadata)
    // The cap is far above any real file, and keeps multiples of the target from overflowing.
    : target_bytes_(std::min(data::target_file_bytes(metadata), std::int64_t{1} << 44)),
      open_cost_bytes_(std::clamp(target_bytes_ / 16, std::int64_t{1}, std::int64_t{1} << 20)),
      limits_(limits_for(context, target_bytes_)) {}

void Policy::choose(std::span<FileDigest> files, std::int64_t newest_equality,
                    const std::function<EqualityDebt()>& debt_left) const {
  for (FileDigest& file : files) {
    const bool may_have_deletes = file.deleted_rows > 0 || file.sequence_number < newest_equality;
    file.is_rewritten = file.rows == 0 || file.deleted_rows > (file.rows - 1) / kRowsPerToleratedDelete ||
                        (may_have_deletes && file.bytes < open_cost_bytes_);
  }
  add_small_files(files);
  if (is_overdue(debt_left(), files)) {
    for (FileDigest& file : files) {
      file.is_rewritten = file.is_rewritten || file.has_equality_deletes;
    }
    add_small_files(files);
  }
}

void Policy::add_small_files(std::span<FileDigest> files) const {
  std::vector<FileDigest*> joining;
  std::vector<FileDigest*> others;
  iceberg::Int128 rows = 0;
  for (FileDigest& file : files) {
    if (file.is_rewritten || file.bytes < open_cost_bytes_) {
      joining.push_back(&file);
      rows += file.live_rows();
    } else if (is_small(file.bytes)) {
      others.push_back(&file);
    }
  }
  std::ranges::stable_sort(others, {}, &FileDigest::live_rows);
  std::size_t taken = 0;
  for (std::size_t i = 0; i < others.size(); ++i) {
    taken = others[i]->live_rows() <= kMergeRatio * rows ? i + 1 : taken;
    rows += others[i]->live_rows();
  }
  joining.insert(joining.end(), others.begin(), others.begin() + static_cast<std::ptrdiff_t>(taken));
  if (joining.size() > 1) {
    for (FileDigest* file : joining) {
      file->is_rewritten = true;
    }
  }
}

bool Policy::is_overdue(const EqualityDebt& debt, std::span<const FileDigest> files) const {
  iceberg::Int128 rows = 0;
  iceberg::Int128 bytes = 0;
  for (const FileDigest& file : files) {
    rows += file.is_rewritten ? 0 : file.rows;
    bytes += file.is_rewritten ? 0 : file.bytes;
  }
  return debt.files > 0 && (debt.files >= kToleratedEqualityFiles || debt.files * open_cost_bytes_ >= bytes ||
                            iceberg::Int128{debt.rows} * kRowsPerToleratedDelete >= rows);
}

std::int64_t oldest_in_reach_of(const iceberg::PartitionSpec& spec, std::span<const iceberg::ManifestFile> manifests) {
  std::int64_t oldest = kNoSequenceNumber;
  if (spec.is_unpartitioned()) {
    for (const iceberg::ManifestFile& manifest : manifests) {
      if (manifest.content == iceberg::ManifestContent::Data && manifest.spec_id != spec.id &&
          manifest.may_hold_live_files()) {
        oldest = std::min(oldest, manifest.min_sequence_number);
      }
    }
  }
  return oldest;
}

std::int64_t stored_bytes_of(const iceberg::DataFile& file) {
  return file.is_deletion_vector() ? file.content_size_bytes.value_or(0) : file.size_bytes;
}

}  // namespace floeline::maintenance::compacting
