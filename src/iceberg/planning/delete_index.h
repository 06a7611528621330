#pragma once

#include <unordered_map>

#include "iceberg/manifests/manifest.h"
#include "iceberg/planning/interval_index.h"
#include "iceberg/planning/scan_plan.h"

namespace floeline::iceberg {

/// The live delete files in these manifests for which `keep` is true, with only the statistics that DeleteIndex uses.
/// Their equality ids are sorted, and `referenced_data_file` is set if the bounds of the paths name a single file.
std::vector<DataFile> read_delete_files(const Context& context, const Table& table,
                                        std::span<const ManifestFile> manifests,
                                        const std::function<bool(const DataFile&)>& keep);

/// Whether the file holds equality deletes that apply in every partition of every spec.
bool is_global_delete(const TableMetadata& metadata, const DataFile& file);

/// Finds the delete files that apply to a data file. A lookup's time depends on the matches, hardly on the total.
class DeleteIndex {
 public:
  DeleteIndex(const TableMetadata& metadata, std::vector<DataFile> deletes);

  /// The columns whose statistics let find() rule out equality deletes, ascending.
  [[nodiscard]] const std::vector<FieldId>& stats_ids() const { return stats_ids_; }

  /// The delete files that apply to `data_file`. Thread-safe. Throws Corrupt if two deletion vectors apply.
  [[nodiscard]] DeleteFiles find(const DataFile& data_file) const;

 private:
  struct EqualityDelete {
    std::shared_ptr<const DataFile> file;
    /// The file's range of values in each of the EqualityGroup's columns.
    std::vector<ColumnRange> ranges;
  };
  /// The equality deletes on one set of columns, indexed by the first column whose bounds can be used.
  struct EqualityGroup {
    std::vector<Field> columns;
    std::vector<EqualityDelete> deletes;
    IntervalIndex index;
  };
  /// The deletes of one partition, or the global ones.
  struct Scope {
    /// Position delete files that refer to several data files, indexed by the range of those files' paths.
    DeleteFiles positions;
    IntervalIndex positions_index;
    std::map<std::vector<FieldId>, EqualityGroup> equalities;

    void build_indexes();
    void find_equalities(const DataFile& data_file, DeleteFiles& found) const;
  };

  void add_position_deletes(DataFile file);
  void add_equality_deletes(const TableMetadata& metadata, DataFile file);
  [[nodiscard]] DeleteFiles find_by_path(const DataFile& data_file) const;

  std::unordered_map<std::string, DeleteFiles> by_data_path_;
  std::unordered_map<std::string, Scope> by_partition_;
  Scope global_;
  std::vector<FieldId> stats_ids_;
};

}  // namespace floeline::iceberg
