#pragma once

#include "data/scan/file_reader.h"

namespace floeline::data {

/// One task's share of a scan: a run of whole row groups.
struct FileSplit {
  std::size_t file = 0;
  int part = 0;
  int part_count = 1;
};

/// A test on a few columns. A scan reads the other columns only where some row passes it.
struct RowTest {
  std::vector<int> columns;
  /// Takes a batch that starts with `columns`, and returns the ascending indices of the rows that pass.
  std::function<std::vector<std::int32_t>(const exec::Batch&)> select;
};

/// Rows of data files as a row source. A subclass says which files to read, and which rows of each.
class FileScan : public exec::RowSource {
 public:
  [[nodiscard]] exec::SchemaPtr schema() const final { return arrow_schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const final { return estimated_rows_; }
  [[nodiscard]] std::size_t split_count() const final { return splits_.size(); }
  [[nodiscard]] exec::BatchStream open(std::size_t split, std::span<const int> columns) const final;

  /// Reads these columns of a split. They may include metadata_column()s.
  [[nodiscard]] exec::BatchStream read(std::size_t split, std::vector<iceberg::Field> columns,
                                       bool in_small_batches) const;
  /// Reads more columns of the rows at `positions`, which an earlier read() of the split returned.
  [[nodiscard]] exec::BatchStream reread(std::size_t split, std::vector<iceberg::Field> columns,
                                         iceberg::PositionSet positions, bool in_small_batches) const;
  [[nodiscard]] std::vector<iceberg::Field> fields_at(std::span<const int> columns) const;

  [[nodiscard]] const FileSplit& split(std::size_t split) const { return splits_[split]; }
  [[nodiscard]] const FileReader& reader() const { return reader_; }

 protected:
  /// `test` filters the rows of open(), but not those of read().
  FileScan(const Context& context, const iceberg::Table& table, const iceberg::Schema& schema,
           std::optional<RowTest> test = std::nullopt);

  /// Divides a file into splits. The subclass calls it once for each file, in order.
  void add_splits(const iceberg::DataFile& file, std::int64_t estimated_rows);
  /// In its place, for a file that is to be one split.
  void add_whole_split(std::int64_t estimated_rows);

  [[nodiscard]] virtual const iceberg::DataFile& data_file(std::size_t file) const = 0;
  [[nodiscard]] virtual RowSelection selection(std::size_t file) const = 0;
  /// The delete file that selection() will open, if any.
  [[nodiscard]] virtual const std::string* deletes_location(std::size_t /*file*/) const { return nullptr; }
  /// A subclass that knows some values without reading the file overrides these two.
  [[nodiscard]] virtual exec::BatchStream read_file(std::size_t file, std::vector<iceberg::Field> columns,
                                                    RowSelection rows) const;
  [[nodiscard]] virtual bool must_open(std::size_t /*file*/, std::span<const iceberg::Field> /*columns*/) const {
    return true;
  }

 private:
  [[nodiscard]] std::size_t next_file() const { return splits_.empty() ? 0 : splits_.back().file + 1; }
  void open_later_files(std::size_t split, std::span<const iceberg::Field> columns) const;

  const Context& context_;
  std::shared_ptr<io::Storage> storage_;
  std::vector<iceberg::Field> fields_;
  exec::SchemaPtr arrow_schema_;
  FileReader reader_;
  std::optional<RowTest> test_;
  std::vector<FileSplit> splits_;
  std::int64_t estimated_rows_ = 0;
};

}  // namespace floeline::data
