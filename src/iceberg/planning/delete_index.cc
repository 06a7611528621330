#include "iceberg/planning/delete_index.h"

#include <algorithm>

#include "base/text.h"
#include "iceberg/manifests/manifest_reader.h"

namespace floeline::iceberg {
namespace {

std::shared_ptr<const DataFile> share(DataFile file) {
  file.drop_stats();
  return std::make_shared<const DataFile>(std::move(file));
}

/// Leaves out nested fields, whose null counts may omit null parents, and floats, which have NaN and two zeros.
std::vector<Field> columns_with_usable_bounds(const TableMetadata& metadata, std::span<const FieldId> ids) {
  std::vector<Field> columns;
  for (const FieldId id : ids) {
    if (const Schema* schema = metadata.schema_with(id)) {
      const auto path = schema->path_to(id);
      if (path.size() == 1 && has_ordered_values(path.front()->type) && !path.front()->type.is_floating()) {
        columns.push_back(*path.front());
      }
    }
  }
  return columns;
}

std::vector<ColumnRange> ranges_of(const DataFile& file, std::span<const Field> columns) {
  std::vector<ColumnRange> ranges;
  for (const Field& column : columns) {
    ranges.push_back(file.range_of(column));
  }
  return ranges;
}

/// In an equality delete, NULL matches NULL and nothing else.
bool may_share_a_value(const ColumnRange& left, const ColumnRange& right) {
  return (left.may_hold_null && right.may_hold_null) ||
         (left.may_hold_others && right.may_hold_others && are_in_order(left.lower, right.upper) &&
          are_in_order(right.lower, left.upper));
}

}  // namespace

std::vector<DataFile> read_delete_files(const Context& context, const Table& table,
                                        std::span<const ManifestFile> manifests,
                                        const std::function<bool(const DataFile&)>& keep) {
  const auto visit = [&](DataFile& file, std::vector<DataFile>& files) {
    file.referenced_data_file = file.sole_data_file();
    if (!keep(file)) {
      return;
    }
    std::ranges::sort(file.equality_ids);
    std::erase_if(file.stats, [&](const ColumnStats& column) {
      return column.field_id == kDeleteFilePathId ? file.referenced_data_file.has_value()
                                                  : !std::ranges::binary_search(file.equality_ids, column.field_id);
    });
    file.stats.shrink_to_fit();
    files.push_back(std::move(file));
  };
  return collect_from_live_files<DataFile>(context, table, manifests, {.all = true}, visit);
}

bool is_global_delete(const TableMetadata& metadata, const DataFile& file) {
  return file.content == FileContent::EqualityDeletes && metadata.spec(file.spec_id).is_unpartitioned();
}

DeleteIndex::DeleteIndex(const TableMetadata& metadata, std::vector<DataFile> deletes) {
  for (DataFile& file : deletes) {
    if (file.content == FileContent::EqualityDeletes) {
      add_equality_deletes(metadata, std::move(file));
    } else {
      add_position_deletes(std::move(file));
    }
  }
  global_.build_indexes();
  for (auto& [key, scope] : by_partition_) {
    scope.build_indexes();
  }
  std::ranges::sort(stats_ids_);
  stats_ids_.erase(std::unique(stats_ids_.begin(), stats_ids_.end()), stats_ids_.end());
}

void DeleteIndex::add_position_deletes(DataFile file) {
  file.referenced_data_file = file.sole_data_file();
  if (file.referenced_data_file) {
    DeleteFiles& files = by_data_path_[*file.referenced_data_file];
    files.push_back(share(std::move(file)));
    return;
  }
  Scope& scope = by_partition_[partition_key(file.spec_id, file.partition)];
  const ColumnRange paths = file.range_of({.id = kDeleteFilePathId, .type = {.id = TypeId::String}});
  scope.positions_index.add({paths.lower, paths.upper}, file.data_sequence_number);
  scope.positions.push_back(share(std::move(file)));
}

void DeleteIndex::add_equality_deletes(const TableMetadata& metadata, DataFile file) {
  Scope& scope =
      is_global_delete(metadata, file) ? global_ : by_partition_[partition_key(file.spec_id, file.partition)];
  const auto [found, is_new] = scope.equalities.try_emplace(file.equality_ids);
  EqualityGroup& group = found->second;
  if (is_new) {
    group.columns = columns_with_usable_bounds(metadata, file.equality_ids);
    for (const Field& column : group.columns) {
      stats_ids_.push_back(column.id);
    }
  }
  std::vector<ColumnRange> ranges = ranges_of(file, group.columns);
  // A deleted NULL can match whatever a data file's bounds are.
  const bool is_bounded = !ranges.empty() && !ranges.front().may_hold_null;
  group.index.add(is_bounded ? Interval{ranges.front().lower, ranges.front().upper} : Interval{},
                  file.data_sequence_number);
  group.deletes.push_back({share(std::move(file)), std::move(ranges)});
}

void DeleteIndex::Scope::build_indexes() {
  positions_index.build();
  for (auto& [ids, group] : equalities) {
    group.index.build();
  }
}

void DeleteIndex::Scope::find_equalities(const DataFile& data_file, DeleteFiles& found) const {
  for (const auto& [ids, group] : equalities) {
    const std::vector<ColumnRange> ranges = ranges_of(data_file, group.columns);
    const Interval first = ranges.empty() ? Interval{} : Interval{ranges.front().lower, ranges.front().upper};
    for (const std::size_t i : group.index.find(first, checked_sum(data_file.data_sequence_number, 1))) {
      if (std::ranges::equal(ranges, group.deletes[i].ranges, may_share_a_value)) {
        found.push_back(group.deletes[i].file);
      }
    }
  }
}

DeleteFiles DeleteIndex::find_by_path(const DataFile& data_file) const {
  const auto candidates = by_data_path_.find(data_file.path);
  if (candidates == by_data_path_.end()) {
    return {};
  }
  DeleteFiles vectors;
  DeleteFiles others;
  for (const auto& file : candidates->second) {
    if (file->data_sequence_number >= data_file.data_sequence_number) {
      (file->is_deletion_vector() ? vectors : others).push_back(file);
    }
  }
  if (vectors.size() > 1) {
    throw Error(ErrorKind::Corrupt, "{} has two live deletion vectors, in {} and {}", printable(data_file.path, 500),
                printable(vectors[0]->path, 500), printable(vectors[1]->path, 500))
        .with_hint("Roll the table back to before the commit that added the second.");
  }
  return vectors.empty() ? std::move(others) : std::move(vectors);
}

DeleteFiles DeleteIndex::find(const DataFile& data_file) const {
  DeleteFiles found = find_by_path(data_file);
  const auto scope = by_partition_.empty() ? by_partition_.end()
                                           : by_partition_.find(partition_key(data_file.spec_id, data_file.partition));
  if (scope != by_partition_.end()) {
    const Scope& partition = scope->second;
    const bool has_vector = !found.empty() && found.front()->is_deletion_vector();
    if (!has_vector && !partition.positions.empty()) {
      const Interval path{data_file.path, data_file.path};
      for (const std::size_t i : partition.positions_index.find(path, data_file.data_sequence_number)) {
        found.push_back(partition.positions[i]);
      }
    }
    partition.find_equalities(data_file, found);
  }
  global_.find_equalities(data_file, found);
  return found;
}

}  // namespace floeline::iceberg
