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

}  // namespace

TextFormat csv_format(const Context& context, const TextHead& head, const FileOptions& options) {
  const auto header = std::make_shared<CsvHeader>(find_header(context.events, head, options));
  if (!options.text.as_is) {
    take_expected_names(options, header->table.columns);
  }
  settle_notation(context, head.location, options, *header);
  std::vector<std::string> names;
  std::ranges::transform(header->table.columns, std::back_inserter(names), &CsvColumn::name);
  return {.header = std::move(names),
          .first_record = header->end,
          .open_reader = [location = head.location, limit = options.max_record_bytes, header](TextPosition start) {
            return std::make_unique<CsvReader>(location, start, limit, header->dialect, header->table);
          }};
}

}  // namespace floeline::formats
