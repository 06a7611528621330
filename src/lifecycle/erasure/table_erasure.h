#pragma once

#include "lifecycle/erasure/erase.h"
#include "lifecycle/erasure/row_search.h"
#include "maintenance/rewrite.h"

namespace floeline::lifecycle {

/// Takes what meets some criteria out of one Iceberg table. The calls come in this order, and what each has done is
/// found done when the erasure is run again.
class TableErasure {
 public:
  /// It searches the table. `session` and `report` must outlive it.
  TableErasure(const Context& context, sql::Session& session, maintenance::Subject subject, Criteria criteria,
               EraseReport& report);

  [[nodiscard]] const RowSearch& search() const { return search_; }
  [[nodiscard]] maintenance::Subject& subject() { return subject_; }
  [[nodiscard]] ErasedFrom& counts() { return counts_; }

  /// In place of removing a row, this column is made empty.
  void blank(const std::string& column) { blanked_ = column; }
  /// Main is also to lose the files for which this holds.
  void drop_files(std::function<bool(const iceberg::DataFile&)> is_dropped) { is_dropped_ = std::move(is_dropped); }

  /// Keeps the rows where a later try can find them, whoever expires snapshots meanwhile.
  void pin();
  /// After this, nothing that main refers to holds them, and neither does a file that no snapshot refers to.
  void clear_main();
  /// Once the table's readers and sinks have followed: removes the snapshots that saw them, and their files. In a
  /// preview it only counts. Then it adds the table to the report.
  void clear_history();

 private:
  void rewrite();
  void fence();
  void sweep();
  void search_other_table(const std::string& metadata_location);
  [[nodiscard]] exec::Batch without_removed(const exec::Batch& batch) const;
  [[nodiscard]] std::set<iceberg::SnapshotId> tainted_snapshots(const iceberg::Table& table) const;
  [[nodiscard]] iceberg::Properties fence_property() const;
  [[nodiscard]] std::optional<std::string> why_files_stay() const;

  const Context& context_;
  sql::Session& session_;
  maintenance::Subject subject_;
  RowSearch search_;
  EraseReport& report_;
  ErasedFrom counts_;
  std::optional<std::string> blanked_;
  std::function<bool(const iceberg::DataFile&)> is_dropped_;
  /// Beside those that the search found.
  std::set<std::string> dropped_;
  bool is_fenced_ = false;
};

}  // namespace floeline::lifecycle
