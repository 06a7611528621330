#include <algorithm>

#include "formats/csv/csv_notation.h"
#include "formats/formats.h"

namespace floeline::formats {
namespace {

/// "videoid" for "Video ID", "video_id" and "video-id".
std::string without_spacing(std::string_view name) {
  std::string letters = to_lower(name);
  for (std::size_t at = 0; (at = letters.find("\u00A0", at)) != std::string::npos;) {
    letters.erase(at, 2);
  }
  std::erase_if(letters, [](char next) { return std::string_view(" \t\r\n_-").contains(next); });
  return letters;
}

/// Renames a column that differs only in spacing from one that is expected, unless it is expected too, or the file has
/// both.
void take_expected_names(const FileOptions& options, std::vector<CsvColumn>& columns) {
  NameIndex expected;
  std::map<std::string, std::string> by_letters;
  const auto expect = [&](const std::string& name) {
    expected.add(name);
    by_letters.emplace(without_spacing(name), name);
  };
  for (const auto* fields : {&options.target, &options.declared, &options.earlier}) {
    std::ranges::for_each(*fields, expect, &iceberg::Field::name);
  }
  for (const auto* names : {&options.identifier, &options.not_null, &options.other_names}) {
    std::ranges::for_each(*names, expect);
  }
  std::map<std::string, int> spellings;
  for (const CsvColumn& column : columns) {
    ++spellings[without_spacing(column.name)];
  }
  for (CsvColumn& column : columns) {
    const std::string letters = without_spacing(column.name);
    // A leading underscore marks a column of another kind, such as _id beside id.
    if (const auto found = by_letters.find(letters); found != by_letters.end() && spellings[letters] == 1 &&
                                                     !expected.find(column.name) &&
                                                     found->second.starts_with('_') == column.name.starts_with('_')) {
      column.name = found->second;
    }
  }
}

/// Whether the first field of every row is its number, from 0 or from 1.
bool only_counts_rows(const Context& context, const TextHead& head, const FileOptions& options,
                      const CsvHeader& header) {
  CsvReader reader(head.location, header.end, options.max_record_bytes, header.dialect, header.table);
  std::optional<std::int64_t> first;
  for (std::int64_t row = 0; reader.next(); ++row) {
    context.throw_if_stopped();
    if (reader.flaw().empty() && reader.field_count() == header.table.width) {
      first = first.value_or(reader.field_text(0) == std::to_string(row) ? 0 : 1);
      if (reader.field_text(0) != std::to_string(*first + row)) {
        return false;
      }
    }
  }
  return true;
}

void drop_row_numbers(const Context& context, const TextHead& head, const FileOptions& options, CsvHeader& header) {
  std::vector<CsvColumn>& columns = header.table.columns;
  const std::string& name = columns.front().name;
  const auto is_this = [&](const std::string& other) { return equals_ignoring_case(name, other); };
  const bool is_wanted = find_field(options.declared, name) != nullptr || find_field(options.target, name) != nullptr ||
                         find_field(options.earlier, name) != nullptr ||
                         std::ranges::any_of(options.identifier, is_this) ||
                         std::ranges::any_of(options.not_null, is_this);
  if (!is_wanted && !options.text.as_is && only_counts_rows(context, head, options, header)) {
    context.events.info("{}: the first column has no name and only counts the rows, so it is left out",
                        head.location.path());
    columns.erase(columns.begin());
    header.table.dropped_fields.push_back(0);
  }
}

}  // namespace

TextFormat csv_format(const Context* context, const TextHead& head, const FileOptions& options) {
  Events unheard;
  const auto header =
      std::make_shared<CsvHeader>(find_header(context != nullptr ? context->events : unheard, head, options));
  if (context != nullptr) {
    if (header->has_unnamed_index) {
      drop_row_numbers(*context, head, options, *header);
    }
    if (!options.text.as_is) {
      take_expected_names(options, header->table.columns);
    }
    settle_notation(*context, head.location, options, *header);
  }
  std::vector<std::string> names;
  std::ranges::transform(header->table.columns, std::back_inserter(names), &CsvColumn::name);
  return {.header = names,
          .folders = folder_columns(head.location.file->found().name, names, options.text.null_values),
          .first_record = header->end,
          .newline = header->dialect.newline,
          .open_reader = [limit = options.max_record_bytes, header](const TextLocation& location, TextPosition start) {
            return std::make_unique<CsvReader>(location, start, limit, header->dialect, header->table);
          }};
}

}  // namespace floeline::formats
