#include "maintenance/file_rewrite.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "data/columns/retyped_rows.h"
#include "data/merge/merge.h"
#include "data/scan/table_scan.h"
#include "data/write/file_writer.h"
#include "exec/reshape.h"

namespace floeline::maintenance {
namespace {

iceberg::Schema with_metadata_columns(iceberg::Schema schema, std::span<const iceberg::FieldId> ids) {
  for (const iceberg::FieldId id : ids) {
    schema.fields.push_back(iceberg::metadata_column(id));
  }
  return schema;
}

std::set<std::string> identities_of(const iceberg::DeleteFiles& deletes) {
  return {std::from_range, deletes | std::views::transform(&iceberg::DataFile::identity)};
}

}  // namespace

std::vector<std::vector<iceberg::LiveFile>> in_groups(const iceberg::TableMetadata& metadata,
                                                      std::vector<iceberg::LiveFile> files) {
  std::vector<std::vector<iceberg::LiveFile>> groups;
  std::int64_t room = 0;
  for (iceberg::LiveFile& live : files) {
    if (room <= 0) {
      groups.emplace_back();
      room = std::max(data::target_file_bytes(metadata), std::int64_t{512} << 20);
    }
    room -= live.file.size_bytes;
    groups.back().push_back(std::move(live));
  }
  return groups;
}

exec::RowSourcePtr retyped_columns(exec::RowSourcePtr rows, std::vector<iceberg::Field> fields,
                                   const std::string& table) {
  return data::retyped_in_place(std::move(rows), std::move(fields), "Changing the type of a column of " + table,
                                "Nothing was changed. Mend the values first, or add a column of the new type.");
}

iceberg::FileChanges rewrite_files(const Context& context, const iceberg::Table& table,
                                   std::vector<iceberg::LiveFile> files, const RowEdits& edits) {
  constexpr std::array kLineage = {iceberg::kRowIdId, iceberg::kLastUpdatedSequenceNumberId};
  constexpr std::array kPlace = {iceberg::kFilePathId, iceberg::kPositionId};
  const iceberg::TableMetadata& metadata = *table.metadata;
  const std::span lineage = std::span(kLineage).first(metadata.format_version >= 3 ? kLineage.size() : 0);
  const iceberg::Schema written = with_metadata_columns(metadata.schema(), lineage);
  const iceberg::Schema read =
      with_metadata_columns(with_metadata_columns(edits.stored.value_or(metadata.schema()), lineage),
                            std::span(kPlace).first(edits.edit ? kPlace.size() : 0));
  // The lineage is among the rows' columns, so the merge must not add its own.
  const auto draft = std::make_shared<iceberg::TableMetadata>(metadata);
  draft->format_version = 2;
  const iceberg::Table unversioned{.name = table.name, .metadata = draft, .storage = table.storage};

  iceberg::FileChanges changes;
  for (std::vector<iceberg::LiveFile>& group : in_groups(metadata, std::move(files))) {
    changes.removed.append_range(group | std::views::transform(&iceberg::LiveFile::file));
    exec::RowSourcePtr rows = std::make_shared<data::TableScan>(context, table, read, std::move(group));
    if (edits.edit) {
      rows = exec::first_columns(exec::map_rows(rows, rows->schema(), edits.edit),
                                 static_cast<int>(written.fields.size()));
    }
    if (edits.stored) {
      rows = retyped_columns(rows, written.fields, table.name);
    }
    data::ChangeSet held(context, written, metadata.spec(), {}, rows->estimated_rows());
    held.add(*rows);
    held.finish();
    changes.added.append_range(
        data::Merge(context, unversioned, nullptr, held, {}, exec::RowMarks(held.numbering())).write().added);
  }
  return changes;
}

bool are_unchanged(std::span<const iceberg::LiveFile> files, std::span<const iceberg::LiveFile> now) {
  std::map<std::string_view, const iceberg::DeleteFiles*> deletes;
  for (const iceberg::LiveFile& live : now) {
    deletes[live.file.path] = &live.deletes;
  }
  return std::ranges::all_of(files, [&](const iceberg::LiveFile& live) {
    const auto found = deletes.find(live.file.path);
    return found != deletes.end() && identities_of(*found->second) == identities_of(live.deletes);
  });
}

}  // namespace floeline::maintenance
