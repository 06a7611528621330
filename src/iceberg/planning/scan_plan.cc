#include "iceberg/planning/scan_plan.h"

#include <algorithm>

#include "iceberg/manifests/manifest_list.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/planning/delete_index.h"
#include "iceberg/planning/partition_filter.h"
#include "iceberg/planning/scan_size.h"

namespace floeline::iceberg {
namespace {

/// Tests files' statistics against a filter. Thread-safe.
class Pruner {
 public:
  Pruner(const Schema& schema, const Expression& filter) : filter_(filter) { add_columns(filter, schema); }

  [[nodiscard]] bool admits_stats_of(const DataFile& file) const {
    return might_match(filter_, [&](FieldId id) {
      const auto found = columns_.find(id);
      if (found == columns_.end()) {
        return ColumnRange{};
      }
      ColumnRange range = file.range_of(*found->second.back());
      // Some writers do not count a field as null where its parent is.
      range.may_hold_null = range.may_hold_null || found->second.size() > 1;
      return range;
    });
  }

  /// Selects the statistics of the filter's columns and of `other_ids`.
  [[nodiscard]] StatsSelection stats_with(std::vector<FieldId> other_ids) const {
    for (const auto& [id, path] : columns_) {
      other_ids.push_back(id);
    }
    std::ranges::sort(other_ids);
    return {.ids = std::move(other_ids)};
  }

 private:
  void add_columns(const Expression& filter, const Schema& schema) {
    for (const Expression& child : filter.children) {
      add_columns(child, schema);
    }
    const bool tests_a_column = filter.op >= Expression::Op::IsNull;
    if (tests_a_column && !columns_.contains(filter.field_id)) {
      if (auto path = schema.path_to(filter.field_id); !path.empty()) {
        columns_[filter.field_id] = std::move(path);
      }
    }
  }

  const Expression& filter_;
  std::map<FieldId, std::vector<const Field*>> columns_;
};

ScanSize size_of(const DataFile& file, const Schema& schema, std::span<const FieldId> columns) {
  ScanSize size{.files = 1, .bytes = file.size_bytes, .rows = file.record_count};
  for (const FieldId id : columns) {
    const ColumnStats* stats = file.stats_of(id);
    size.column_bytes.push_back(stats != nullptr && stats->size_bytes ? *stats->size_bytes
                                                                      : file.size_bytes / std::ssize(schema.fields));
  }
  return size;
}

void add(const ScanSize& part, ScanSize& sum) {
  sum.files += part.files;
  sum.bytes = checked_sum(sum.bytes, part.bytes);
  sum.rows = checked_sum(sum.rows, part.rows);
  for (std::size_t i = 0; i < part.column_bytes.size(); ++i) {
    sum.column_bytes[i] = checked_sum(sum.column_bytes[i], part.column_bytes[i]);
  }
}

}  // namespace

std::vector<LiveFile> plan_scan(const Context& context, const Table& table, const Snapshot* snapshot,
                                const Schema& schema, const Expression& filter) {
  std::vector<ManifestFile> manifests = read_manifest_list(context, table, snapshot);
  const PartitionFilter partitions(*table.metadata, manifests, schema, filter);
  const Pruner pruner(schema, filter);
  std::vector<ManifestFile> data_manifests;
  std::vector<ManifestFile> delete_manifests;
  for (ManifestFile& manifest : manifests) {
    if (partitions.admits(manifest)) {
      (manifest.content == ManifestContent::Data ? data_manifests : delete_manifests).push_back(std::move(manifest));
    }
  }
  if (data_manifests.empty()) {
    return {};
  }

  const auto is_in_scope = [&](const DataFile& file) { return partitions.admits(file); };
  const DeleteIndex index(*table.metadata, read_delete_files(context, table, delete_manifests, is_in_scope));
  const auto visit = [&](DataFile& file, std::vector<LiveFile>& files) {
    if (is_in_scope(file) && pruner.admits_stats_of(file)) {
      DeleteFiles deletes = index.find(file);
      file.drop_stats();
      files.push_back({std::move(file), std::move(deletes)});
    }
  };
  return collect_from_live_files<LiveFile>(context, table, data_manifests, pruner.stats_with(index.stats_ids()), visit);
}

ScanSize measure_scan(const Context& context, const Table& table, const Snapshot* snapshot, const Schema& schema,
                      const Expression& filter, std::span<const FieldId> columns) {
  std::vector<ManifestFile> manifests = read_manifest_list(context, table, snapshot);
  const PartitionFilter partitions(*table.metadata, manifests, schema, filter);
  const Pruner pruner(schema, filter);
  std::erase_if(manifests, [&](const ManifestFile& manifest) {
    return manifest.content != ManifestContent::Data || !partitions.admits(manifest);
  });
  const ScanSize nothing{.column_bytes = std::vector<std::int64_t>(columns.size())};
  const auto visit = [&](const DataFile& file, std::vector<ScanSize>& sum) {
    if (partitions.admits(file) && pruner.admits_stats_of(file)) {
      sum.resize(1, nothing);
      add(size_of(file, schema, columns), sum[0]);
    }
  };
  ScanSize size = nothing;
  for (const ScanSize& part : collect_from_live_files<ScanSize>(
           context, table, manifests, pruner.stats_with({columns.begin(), columns.end()}), visit)) {
    add(part, size);
  }
  return size;
}

}  // namespace floeline::iceberg
