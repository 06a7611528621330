#pragma once

#include <mutex>
#include <set>

#include "formats/file_access.h"
#include "formats/files.h"
#include "formats/folder_columns.h"
#include "formats/json/column_builder.h"
#include "formats/json/shape.h"

namespace floeline::formats {

/// The columns of a source, as a survey has settled them.
struct SettledColumns {
  std::vector<iceberg::Field> fields;
  /// See RowNotes::untyped_places.
  std::vector<std::string> untyped_places;
  /// See Evidence::left_out.
  std::vector<std::string> left_out;
};

/// What the files of one source share once their columns are settled. Thread-safe.
class Layout {
 public:
  Layout(const Context& context, FileOptions options, SettledColumns columns);

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const FileOptions& options() const { return options_; }
  /// Without the added columns. NULL in a required one is a bad row.
  [[nodiscard]] const std::vector<iceberg::Field>& fields() const { return fields_; }
  [[nodiscard]] const exec::SchemaPtr& schema() const { return schema_; }
  [[nodiscard]] bool has(std::string_view name) const { return names_.find(name).has_value(); }
  [[nodiscard]] std::size_t position_of(std::string_view name) const { return names_.find(name).value(); }
  [[nodiscard]] bool sets_bad_rows_aside() const { return options_.on_bad_row != nullptr; }
  /// What the builders of rows are to start with.
  [[nodiscard]] const RowNotes& notes() const { return notes_; }
  [[nodiscard]] const std::vector<std::string>& left_out() const { return left_out_; }
  /// Whether a Parquet file's values of the column are read.
  [[nodiscard]] bool reads_stored(std::size_t position) const;
  /// The values of a file's folders, each with `length` rows. Nothing, with the reason in `problem`, if one does not
  /// fit.
  std::optional<std::vector<exec::Array>> folder_values(const std::string& path, std::span<const FolderColumn> columns,
                                                        std::int64_t length, Problem& problem) const;

  /// Throws Input if a file with just these columns lacks one that cannot be NULL, or has one twice.
  void check_columns(const std::string& path, const std::vector<std::string>& names) const;
  /// Hands the row to the listener, or throws it. `unit` is "line" or "row"; the rest is as in Problem.
  void reject(BadRow row, std::string_view unit, std::string_view column, std::string_view hint = "") const;
  /// Warns at most once for each column.
  void warn_of_padding(std::string_view place, const RowNotes::PaddedNumber& number) const;

 private:
  const Context& context_;
  FileOptions options_;
  std::vector<iceberg::Field> fields_;
  exec::SchemaPtr schema_;
  NameIndex names_;
  RowNotes notes_;
  std::vector<std::string> left_out_;
  mutable std::mutex mutex_;
  mutable std::set<std::string> warned_columns_;
};

/// One input file. It is open only while it is read, since a source may have thousands. Its splits are found and
/// surveyed, or else adopted, before they are read. Different splits may be surveyed or read at the same time.
class SourceFile {
 public:
  virtual ~SourceFile() = default;

  [[nodiscard]] virtual bool stores_types() const { return false; }
  /// The columns whose types it stores.
  [[nodiscard]] virtual std::vector<iceberg::Field> typed_columns() const { return {}; }
  /// Whether the file stores the column as a type whose values may not all fit this one.
  [[nodiscard]] virtual bool may_not_fit(const iceberg::Field& /*field*/) const { return false; }
  /// Its columns' names and then its folders', if every row has the same.
  [[nodiscard]] virtual std::optional<std::vector<std::string>> column_names() const = 0;

  /// Gives their number, which is at least 1.
  virtual std::size_t find_splits() = 0;
  /// Shows `shape` the split's columns and values, and gives about how many rows it has. `draft` is null, or what
  /// earlier splits have shown. A file may then leave out the values that add nothing to that, and keep its rows for
  /// the first read().
  virtual std::int64_t survey(std::size_t split, RowShape& shape, const Layout* draft) = 0;
  /// Thread-safe, once the survey is over.
  virtual void drop_drafts() const {}
  /// Follows survey(), for each split in order. False if that guessed wrongly where the split starts: what it saw is
  /// then void, and it is to be called again.
  virtual bool confirm_start(std::size_t /*split*/) { return true; }

  /// These take a split to another machine, where it gets a new number.
  [[nodiscard]] virtual Json describe_split(std::size_t split) const = 0;
  virtual std::size_t adopt_split(const Json& description) = 0;

  /// `columns` are positions in the layout. Which rows are bad does not depend on them.
  [[nodiscard]] virtual exec::BatchStream read(std::size_t split, const Layout& layout,
                                               std::vector<int> columns) const = 0;
};

/// Tells the format from the file's first bytes and its name. Throws Input if it is none that can be read.
std::unique_ptr<SourceFile> open_source_file(const Context& context, const std::shared_ptr<const FileAccess>& file,
                                             const FileOptions& options);

}  // namespace floeline::formats
