#pragma once

#include <mutex>
#include <set>

#include "formats/files.h"
#include "formats/json/column_builder.h"
#include "formats/json/shape.h"

namespace floeline::formats {

/// What the files of one source share once their columns are settled. Thread-safe.
class Layout {
 public:
  Layout(const Context& context, FileOptions options, std::vector<iceberg::Field> fields);

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const FileOptions& options() const { return options_; }
  /// Without `_file`. NULL in a required one is a bad row.
  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return fields_; }
  [[nodiscard]] const exec::SchemaPtr& schema() const { return schema_; }
  [[nodiscard]] std::size_t position_of(std::string_view name) const { return names_.find(name).value(); }
  [[nodiscard]] bool sets_bad_rows_aside() const { return options_.on_bad_row != nullptr; }
  /// See RowNotes::unpadded_columns.
  [[nodiscard]] const std::vector<std::string>& unpadded_columns() const { return unpadded_columns_; }

  /// Throws Input if a file with just these columns lacks one that cannot be NULL, or has one twice.
  void check_columns(const std::string& path, const std::vector<std::string>& names) const;
  /// Hands the row to the listener, or throws it. `unit` is "line" or "row"; the rest is as in Problem.
  void reject(BadRow row, std::string_view unit, std::string_view column, std::string_view hint = "") const;
  /// Warns at most once for each column.
  void warn_of_padding(const std::string& path, std::int64_t line, const RowNotes::PaddedNumber& number) const;

 private:
  const Context& context_;
  FileOptions options_;
  std::vector<iceberg::Field> fields_;
  exec::SchemaPtr schema_;
  NameIndex names_;
  std::vector<std::string> unpadded_columns_;
  mutable std::mutex mutex_;
  mutable std::set<std::string> warned_columns_;
};

/// One input file. It is open only while it is read, since a source may have thousands. Thread-safe.
class SourceFile {
 public:
  virtual ~SourceFile() = default;

  /// The columns, if the format stores their types.
  [[nodiscard]] virtual std::vector<iceberg::Field> typed_columns() const { return {}; }
  /// Its columns' names, if every row has the same.
  [[nodiscard]] virtual std::optional<std::vector<std::string>> column_names() const = 0;
  /// Every file has at least one split.
  [[nodiscard]] virtual std::size_t split_count() const = 0;
  /// Shows `shape` the split's columns and values, and gives about how many rows it has.
  virtual std::int64_t survey(std::size_t split, RowShape& shape) const = 0;
  /// `columns` are positions in the layout. Which rows are bad does not depend on them.
  [[nodiscard]] virtual exec::BatchStream read(std::size_t split, const Layout& layout,
                                               std::vector<int> columns) const = 0;
};

/// Tells the format from the file's first bytes and its name. Throws Input if it is none that can be read.
std::unique_ptr<SourceFile> open_source_file(const Context& context, const std::string& path,
                                             const FileOptions& options);

}  // namespace floeline::formats
