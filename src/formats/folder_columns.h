#pragma once

// The `key=value` folders of a file's path, as Hive and Spark write them.

#include "formats/json/column_builder.h"
#include "formats/json/shape.h"

namespace floeline::formats {

struct FolderColumn {
  std::string name;
  /// Nothing stands for NULL.
  std::optional<std::string> value;

  void show_to(RowShape& shape) const;
  /// The text that a column of that type is given.
  [[nodiscard]] std::optional<std::string_view> text_for(const iceberg::Type& type) const;
};

/// Outermost first, without those that the file has itself, which are `own`. Of two with one name, the inner one
/// counts.
std::vector<FolderColumn> folder_columns(std::string_view path, std::span<const std::string> own,
                                         std::span<const std::string> null_values);

/// The value, `length` times. Null, with the problem in `notes`, if it does not fit.
exec::Array repeat_folder_value(const FolderColumn& column, const iceberg::Field& field, std::int64_t length,
                                RowNotes& notes);

}  // namespace floeline::formats
