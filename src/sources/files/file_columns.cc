#include "sources/files/file_columns.h"

#include <algorithm>
#include <ranges>
#include <set>

#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "exec/reshape.h"
#include "sources/columns.h"

namespace floeline::sources {
namespace {

exec::RowSourcePtr without_takes(const exec::RowSourcePtr& rows) {
  return exec::first_columns(rows, rows->schema()->num_fields() - 1);
}

/// Gives the batch and its parts their rows, from those with takes.
Batch with_plain_rows(Batch batch) {
  batch.rows = without_takes(batch.with_takes);
  for (Batch::Part& part : batch.parts) {
    part.rows = without_takes(part.with_takes);
  }
  return batch;
}

}  // namespace

formats::FileOptions file_options_for(const ReadContext& reading, const TargetInfo& target, const FileFormat& format) {
  formats::FileOptions options = target.file_options(format.columns);
  options.storage = reading.catalogs.open_storage();
  options.text = format.text;
  options.stored_types_win = target.mode.owns_table && options.may_promote;
  options.added_columns = {formats::kTakeColumn};
  if (format.quarantine_bad_rows) {
    options.on_bad_row = [bad_rows = target.bad_rows](formats::BadRow row) { bad_rows->add(std::move(row)); };
  }
  return options;
}

Batch batch_of(const std::shared_ptr<formats::FileRowSource>& files, std::span<const iceberg::Field> stored) {
  std::set<std::string> all;
  for (const std::span<const iceberg::Field> fields : {std::span(files->evidence().shown), stored}) {
    all.insert_range(fields | std::views::transform(&iceberg::Field::name));
  }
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
    parts.back().with_takes = exec::split_range(files, first, end - first);
    parts.back().has_header &= header.columns.has_value();
  }
  if (parts.size() <= 1) {
    parts.resize(1);
    parts.front().with_takes = files;
  }
  return with_plain_rows({.parts = std::move(parts), .with_takes = files});
}

Batch empty_batch(std::vector<iceberg::Field> shown, std::span<const std::string> added,
                  const sql::OutputNames& names) {
  std::erase_if(shown, [&](const iceberg::Field& field) {
    return field.type.id == iceberg::TypeId::Unknown && !names.mentions(field.name);
  });
  for (iceberg::Field& field : shown) {
    field.type = with_text_for_unknown(std::move(field.type));
  }
  for (const std::string& name : added) {
    using enum iceberg::TypeId;
    shown.push_back({.name = name,
                     .type = {.id = name == formats::kFileColumn       ? String
                                    : name == formats::kModifiedColumn ? TimestampTz
                                                                       : Long}});
  }
  const exec::RowSourcePtr none = exec::rows_of(data::to_arrow(shown), {});
  return with_plain_rows({.parts = {{.with_takes = none}}, .with_takes = none});
}

Batch read_once(engine::Engine& engine, Batch batch, bool by_part) {
  if (!by_part) {
    return with_plain_rows({.with_takes = engine.keep("Reading files", batch.with_takes)});
  }
  std::vector<exec::RowSourcePtr> rows;
  for (Batch::Part& part : batch.parts) {
    rows.push_back(part.with_takes = engine.keep("Reading files", part.with_takes));
  }
  batch.with_takes = exec::concatenate(batch.with_takes->schema(), std::move(rows));
  return with_plain_rows(std::move(batch));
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

}  // namespace floeline::sources
