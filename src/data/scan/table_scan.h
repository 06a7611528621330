#pragma once

#include "data/scan/deleted_rows.h"
#include "data/scan/file_scan.h"

namespace floeline::data {

struct ScanOptions {
  /// Skips files and row groups. Rows that fail it may still be given.
  iceberg::Expression filter;
  std::optional<RowTest> test;
  /// Empty, or for each file the only positions worth reading, or null for all.
  std::vector<std::shared_ptr<const iceberg::PositionSet>> only;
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

  std::vector<iceberg::LiveFile> files_;
  iceberg::Expression filter_;
  std::vector<std::shared_ptr<const iceberg::PositionSet>> only_;
  DeletedRows deleted_;
};

/// From its summary, deleted rows included, or else a guess.
std::int64_t recorded_row_count(const iceberg::Snapshot& snapshot);

/// The rows of a snapshot, or none for null. Nothing is read, metadata included, until they are.
exec::RowSourcePtr scan_table(const Context& context, const iceberg::Table& table, const iceberg::Snapshot* snapshot,
                              const iceberg::Schema& schema, ScanOptions options = {});

}  // namespace floeline::data
