#include "commit/snapshot_summary.h"

#include <unordered_set>

#include "base/text.h"
#include "iceberg/manifests/manifest.h"

namespace floeline::commit {
namespace {

using iceberg::DataFile;
using iceberg::FileContent;

struct Tally {
  std::int64_t data_files = 0;
  std::int64_t delete_files = 0;
  std::int64_t position_delete_files = 0;
  std::int64_t equality_delete_files = 0;
  std::int64_t deletion_vectors = 0;
  std::int64_t records = 0;
  std::int64_t position_deletes = 0;
  std::int64_t equality_deletes = 0;
  std::int64_t size_bytes = 0;
};

struct Measure {
  std::int64_t Tally::* count;
  const char* added_key;
  const char* removed_key;
  const char* total_key = nullptr;
};

constexpr std::array<Measure, 9> kMeasures = {{
    {&Tally::data_files, "added-data-files", "deleted-data-files", "total-data-files"},
    {&Tally::delete_files, "added-delete-files", "removed-delete-files", "total-delete-files"},
    {&Tally::position_delete_files, "added-position-delete-files", "removed-position-delete-files"},
    {&Tally::equality_delete_files, "added-equality-delete-files", "removed-equality-delete-files"},
    {&Tally::deletion_vectors, "added-dvs", "removed-dvs"},
    {&Tally::records, "added-records", "deleted-records", "total-records"},
    {&Tally::position_deletes, "added-position-deletes", "removed-position-deletes", "total-position-deletes"},
    {&Tally::equality_deletes, "added-equality-deletes", "removed-equality-deletes", "total-equality-deletes"},
    {&Tally::size_bytes, "added-files-size", "removed-files-size", "total-files-size"},
}};

Tally tally(std::span<const DataFile> files) {
  const auto add = [](std::int64_t& sum, std::int64_t amount) { sum = iceberg::checked_sum(sum, amount); };
  Tally sums;
  for (const DataFile& file : files) {
    add(sums.size_bytes, file.is_deletion_vector() ? file.content_size_bytes.value_or(0) : file.size_bytes);
    if (file.content == FileContent::Data) {
      ++sums.data_files;
      add(sums.records, file.record_count);
    } else if (file.content == FileContent::PositionDeletes) {
      ++sums.delete_files;
      ++(file.is_deletion_vector() ? sums.deletion_vectors : sums.position_delete_files);
      add(sums.position_deletes, file.record_count);
    } else {
      ++sums.delete_files;
      ++sums.equality_delete_files;
      add(sums.equality_deletes, file.record_count);
    }
  }
  return sums;
}

const char* operation_of(const Tally& added, const Tally& removed) {
  if (added.delete_files > 0 || removed.data_files > 0) {
    return added.data_files > 0 ? "overwrite" : "delete";
  }
  // Removing only deletes brings rows back, which readers of appends would miss.
  return removed.delete_files > 0 ? "overwrite" : "append";
}

}  // namespace

std::optional<std::int64_t> count_in_summary(const iceberg::Snapshot* snapshot, const char* key) {
  if (snapshot == nullptr) {
    return 0;
  }
  const auto found = snapshot->summary.find(key);
  return found == snapshot->summary.end() ? std::nullopt : parse_integer(found->second);
}

iceberg::Properties summarize(const iceberg::Snapshot* parent, std::span<const DataFile> added,
                              std::span<const DataFile> removed) {
  const Tally gained = tally(added);
  const Tally lost = tally(removed);
  iceberg::Properties summary = {{"operation", operation_of(gained, lost)}};
  for (const Measure& measure : kMeasures) {
    if (gained.*measure.count > 0) {
      summary[measure.added_key] = std::to_string(gained.*measure.count);
    }
    if (lost.*measure.count > 0) {
      summary[measure.removed_key] = std::to_string(lost.*measure.count);
    }
    if (const auto before = measure.total_key != nullptr ? count_in_summary(parent, measure.total_key) : std::nullopt) {
      if (const std::int64_t total = iceberg::checked_sum(*before, gained.*measure.count);
          total >= lost.*measure.count) {
        summary[measure.total_key] = std::to_string(total - lost.*measure.count);
      }
    }
  }
  std::unordered_set<std::string> partitions;
  for (const auto& files : {added, removed}) {
    for (const DataFile& file : files) {
      partitions.insert(iceberg::partition_key(file.spec_id, file.partition));
    }
  }
  summary["changed-partition-count"] = std::to_string(partitions.size());
  return summary;
}

}  // namespace floeline::commit
