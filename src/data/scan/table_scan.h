#pragma once

#include "data/index/narrowing.h"
#include "data/scan/deleted_rows.h"
#include "data/scan/file_scan.h"

namespace floeline::data {

struct ScanOptions {
  /// Skips files and row groups. Rows that fail the filter may still be returned.
  iceberg::Expression filter;
  std::optional<RowTest> test;
  /// Empty, or what narrow_by_indexes() gave for the files.
  std::vector<FoundRows> found;
};

/// The live rows of some files of one snapshot.
class TableScan final : public FileScan {
 public:
  /// `schema` may end with iceberg::metadata_column()s.
  TableScan(const Context& context, const iceberg::Table& table, const iceberg::Schema& schema,
            std::vector<iceberg::LiveFile> files, ScanOptions options = {});

  [[nodiscard]] const std::vector<iceberg::LiveFile>& files() const { return files_; }
  [[nodiscard]] const DeletedRows& deleted() const { return deleted_; }

 private:
  [[nodiscard]] const iceberg::DataFile& data_file(std::size_t file) const override { return files_[file].file; }
  [[nodiscard]] RowSelection selection(std::size_t file) const override;
  [[nodiscard]] const std::string* deletes_location(std::size_t file) const override {
    return own_deletes_location(files_[file]);
  }
  [[nodiscard]] exec::BatchStream read_file(std::size_t file, std::vector<iceberg::Field> columns,
                                            RowSelection rows) const override;
  [[nodiscard]] bool must_open(std::size_t file, std::span<const iceberg::Field> columns) const override;

  const Tuning& tuning_;
  std::vector<iceberg::LiveFile> files_;
  iceberg::Expression filter_;
  /// One for each file.
  std::vector<FoundRows> found_;
  DeletedRows deleted_;
};

/// The snapshot's row count according to its summary, which includes deleted rows. A guess if the summary has none.
std::int64_t recorded_row_count(const iceberg::Snapshot& snapshot);

/// The rows of a snapshot, or none if it is null. Not even the manifests are read until the rows are needed. Indexes
/// narrow it by `wanted`, which `options.test` should test too, or else by the filter. `notes` may be null.
exec::RowSourcePtr scan_table(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* snapshot,
                              const iceberg::Schema& schema, ScanOptions options = {},
                              std::vector<WantedKeys> wanted = {}, IndexNotes* notes = nullptr);

}  // namespace floeline::data
