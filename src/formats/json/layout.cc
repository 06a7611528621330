#include <algorithm>

#include "data/columns/arrow_types.h"
#include "formats/source_file.h"

namespace floeline::formats {
namespace {

/// Whether the column's type is the table's, so that declaring another would not help.
bool is_fixed_by_table(const FileOptions& options, std::string_view column) {
  const iceberg::Field* stored = find_field(options.target, column);
  const iceberg::Field* declared = find_field(options.declared, column);
  return stored != nullptr && (declared == nullptr || stored->type.id != iceberg::TypeId::String);
}

}  // namespace

Layout::Layout(const Context& context, FileOptions options, SettledColumns columns)
    : context_(context),
      options_(std::move(options)),
      fields_(std::move(columns.fields)),
      schema_(data::to_arrow(fields_)),
      notes_{.untyped_places = std::move(columns.untyped_places)},
      left_out_(std::move(columns.left_out)) {
  for (const iceberg::Field& field : fields_) {
    names_.add(field.name);
    if (!options_.decodes(field.name)) {
      notes_.ignored_columns.push_back(field.name);
    }
  }
  std::ranges::sort(notes_.ignored_columns);
  for (const std::string& name : options_.not_null) {
    if (const auto position = names_.find(name); position && options_.uses(name)) {
      fields_[*position].required = true;
    }
  }
  for (const std::string& name : options_.identifier) {
    if (const auto position = names_.find(name); position && find_field(options_.declared, name) == nullptr) {
      notes_.unpadded_columns.push_back(fields_[*position].name);
    }
  }
}

bool Layout::reads_stored(std::size_t position) const {
  const std::string& name = fields_[position].name;
  return !std::ranges::binary_search(notes_.ignored_columns, name) && !std::ranges::contains(left_out_, name);
}

void Layout::check_columns(const std::string& path, const std::vector<std::string>& names) const {
  std::vector<bool> present(fields_.size());
  for (const std::string& name : names) {
    if (present[position_of(name)] && reads_stored(position_of(name))) {
      throw Error(ErrorKind::Input, "{} has two columns named '{}'", path, printable(name))
          .with_hint("Rename one. Names that differ only in case count as the same.");
    }
    present[position_of(name)] = true;
  }
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    if (!present[i] && fields_[i].required && !fields_[i].write_default) {
      throw Error(ErrorKind::Input, "{} has no column '{}', which cannot be NULL", path, printable(fields_[i].name))
          .with_hint("{}", suggest(fields_[i].name, names));
    }
  }
}

std::optional<std::vector<exec::Array>> Layout::folder_values(const std::string& path,
                                                              std::span<const FolderColumn> columns,
                                                              std::int64_t length, Problem& problem) const {
  std::vector<exec::Array> values;
  for (const FolderColumn& column : columns) {
    RowNotes notes = notes_;
    values.push_back(repeat_folder_value(column, fields_[position_of(column.name)], length, notes));
    if (!values.back()) {
      problem = notes.problem;
      return std::nullopt;
    }
    std::ranges::for_each(notes.padded_numbers, [&](const auto& number) { warn_of_padding(path, number); });
  }
  return values;
}

void Layout::reject(BadRow row, std::string_view unit, std::string_view column, std::string_view hint) const {
  if (sets_bad_rows_aside()) {
    if (const auto name = options_.bad_row_names.find(row.file); name != options_.bad_row_names.end()) {
      row.file = name->second;
    }
    options_.on_bad_row(std::move(row));
    return;
  }
  std::string retype;
  if (is_fixed_by_table(options_, column)) {
    retype = ", load it into a new column or table, change its type with floeline alter --retype";
  } else if (!column.empty()) {
    retype =
        fmt::format(", give the column another type with --column {}:TYPE (columns: in a pipeline)", printable(column));
  }
  throw Error(ErrorKind::Input, "{}, {} {}: {}", row.file, unit, row.line, row.reason)
      .with_hint(
          "{}{}Mend the {}{}, or set bad rows aside with --on-error quarantine (on_error: quarantine in a pipeline).",
          hint, hint.empty() ? "" : " ", unit, retype);
}

void Layout::warn_of_padding(std::string_view place, const RowNotes::PaddedNumber& number) const {
  const std::scoped_lock lock(mutex_);
  if (!warned_columns_.insert(number.path).second) {
    return;
  }
  const std::string remedy =
      is_fixed_by_table(options_, number.column)
          ? "The table's column is numeric: to keep them, load it into a new column or table."
          : fmt::format("To keep them, load it into a text column with --column {}:string.", printable(number.column));
  context_.events.warn("{}: column {} is numeric, so '{}' loses its leading zeros. {}", place, printable(number.path),
                       printable(number.text), remedy);
}

}  // namespace floeline::formats
