#include "sources/files/file_columns.h"

#include <algorithm>
#include <set>

#include <arrow/type.h>

#include "base/text.h"
#include "exec/reshape.h"

namespace floeline::sources {

std::vector<Batch::Part> parts_of(const std::shared_ptr<formats::FileRowSource>& files,
                                  std::span<const iceberg::Field> stored) {
  std::set<std::string> all(std::from_range, files->schema()->field_names());
  std::ranges::for_each(stored, [&](const iceberg::Field& field) { all.insert(field.name); });
  std::vector<Batch::Part> parts;
  std::size_t first = 0;
  std::size_t end = 0;
  for (const formats::FileHeader& header : files->evidence().headers) {
    std::vector<std::string> lacked;
    if (header.columns) {
      std::ranges::set_difference(all, std::set(std::from_range, *header.columns), std::back_inserter(lacked));
    }
    if (parts.empty() || parts.back().lacked != lacked) {
      parts.push_back({.lacked = std::move(lacked), .has_header = true});
      first = end;
    }
    end += header.split_count;
    parts.back().rows = exec::split_range(files, first, end - first);
    parts.back().has_header &= header.columns.has_value();
  }
  if (parts.size() <= 1) {
    parts.resize(1);
    parts.front().rows = files;
  }
  return parts;
}

void refuse_guessed_text_sequence(const TargetInfo& target, const formats::FileRowSource& files,
                                  std::span<const iceberg::Field> declared) {
  if (target.guesses_text_sequence(files.evidence().typed, declared) &&
      std::ranges::none_of(files.evidence().headers, &formats::FileHeader::stores_types)) {
    const std::string& name = *target.config.sequence_by;
    throw Error(ErrorKind::Config,
                "The values of the sequence column {} show no type but text, in which 9 comes after 10",
                printable(name))
        .with_hint(
            "Declare its type with --column {}:TYPE (columns: in a pipeline), as long, timestamptz or, if that is "
            "meant, string.",
            printable(name));
  }
}

exec::RowSourcePtr no_rows_like(const formats::FileRowSource& files, const sql::OutputNames& names) {
  const std::set<std::string> untyped(std::from_range, files.evidence().untyped);
  arrow::FieldVector fields = files.schema()->fields();
  std::erase_if(fields,
                [&](const auto& field) { return untyped.contains(field->name()) && !names.mentions(field->name()); });
  return exec::rows_of(arrow::schema(std::move(fields)), {});
}

}  // namespace floeline::sources
