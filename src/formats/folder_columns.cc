#include "formats/folder_columns.h"

#include <algorithm>

#include "base/hex.h"
#include "exec/batch_ops.h"

namespace floeline::formats {
namespace {

/// Hive leaves a percent sign that no two hexadecimal digits follow, and never writes a space as a plus.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (std::string byte; text[at] == '%' && at + 2 < text.size() && append_from_hex(text.substr(at + 1, 2), byte)) {
      plain += byte;
      at += 2;
    } else {
      plain += text[at];
    }
  }
  return plain;
}

/// Months, days and hours are padded to two digits so that they sort. Were `01` text, the column's type would depend
/// on the month in which the first file came.
std::string_view without_padding(std::string_view value) {
  return value.size() == 2 && value[0] == '0' && value[1] >= '0' && value[1] <= '9' ? value.substr(1) : value;
}

}  // namespace

void FolderColumn::show_to(RowShape& shape) const {
  Shape& values = shape.column(shape.mention_last(name));
  if (value) {
    values.see_text(without_padding(*value));
  }
}

std::optional<std::string_view> FolderColumn::text_for(const iceberg::Type& type) const {
  return value.transform([&](std::string_view text) { return is_numeric(type) ? without_padding(text) : text; });
}

std::vector<FolderColumn> folder_columns(std::string_view path, std::span<const std::string> own,
                                         std::span<const std::string> null_values) {
  std::vector<FolderColumn> columns;
  if (!path.contains('=') || !path.contains('/')) {
    return columns;
  }
  for (const std::string& folder : split(path.substr(0, path.rfind('/')), '/')) {
    const std::size_t sign = folder.find('=');
    const std::string name = unescaped(folder.substr(0, sign));
    const auto is_same = [&](const std::string& other) { return equals_ignoring_case(name, other); };
    if (sign == std::string::npos || name.empty() || !is_utf8(name) || std::ranges::any_of(own, is_same)) {
      continue;
    }
    std::string value = unescaped(folder.substr(sign + 1));
    const bool is_null =
        value.empty() || value == "__HIVE_DEFAULT_PARTITION__" || std::ranges::contains(null_values, value);
    std::erase_if(columns, [&](const FolderColumn& outer) { return is_same(outer.name); });
    columns.push_back({.name = name, .value = is_null ? std::nullopt : std::optional(std::move(value))});
  }
  return columns;
}

exec::Array repeat_folder_value(const FolderColumn& column, const iceberg::Field& field, std::int64_t length,
                                RowNotes& notes) {
  ColumnBuilder builder(field, notes);
  if (!builder.append_folder_value(column.text_for(field.type))) {
    return nullptr;
  }
  return exec::take(builder.finish(), std::vector<std::int32_t>(length));
}

}  // namespace floeline::formats
