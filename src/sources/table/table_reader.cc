#include "sources/table/table_reader.h"

#include <algorithm>
#include <utility>

#include <arrow/type.h>

#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conformed_rows.h"
#include "data/columns/retyped_rows.h"
#include "exec/reshape.h"
#include "iceberg/metadata/metadata_checks.h"
#include "iceberg/planning/change_plan.h"
#include "iceberg/planning/scan_size.h"
#include "iceberg/types/schema_difference.h"
#include "maintenance/automatic.h"

namespace floeline::sources {
namespace {

/// Changes in some of the schema's columns, with NULL for the rest.
exec::RowSourcePtr widen(exec::RowSourcePtr changes, const iceberg::Schema& schema, std::span<const int> columns) {
  std::vector<int> places(schema.fields.size(), exec::kNullColumn);
  for (int place = 0; const int column : columns) {
    places[column] = place++;
  }
  places.push_back(static_cast<int>(columns.size()));
  return exec::rearrange(std::move(changes), data::with_change_type(data::to_arrow(schema.fields)), std::move(places));
}

std::int64_t rows_deleted_by(const iceberg::DeleteFiles& deletes) {
  return std::ranges::fold_left(deletes, std::int64_t{0}, [](auto sum, const auto& file) {
    // Another kind of delete file may be shared by many data files.
    return sum + (file->sole_data_file() ? file->record_count : 0);
  });
}

/// A file that came or went is read whole, and again if its rows may cancel. Rows that were deleted from a file may be
/// side by side, or in every page.
void measure_changes(std::span<const iceberg::ChangedFile> files, SourceSize& size) {
  const bool may_cancel = std::ranges::any_of(
      files, [](const iceberg::ChangedFile& changed) { return changed.deletes_before.has_value(); });
  size.only_gains_rows = !may_cancel;
  for (const auto& [file, before, after, piece] : files) {
    const bool stays = before && after;
    size.least_changed_rows += stays ? std::abs(rows_deleted_by(*after) - rows_deleted_by(*before)) : file.record_count;
    size.most_changed_rows += file.record_count * (may_cancel && !stays ? 2 : 1);
  }
}

/// True if the table must be loaded again.
bool renew_or_warn(ReadContext& reading, const config::TableRef& name, const iceberg::Table& table) try {
  return maintenance::renew_head(reading.context, {&reading.catalogs.of(name), name.name, table});
} catch (const Error& error) {
  reading.context.throw_if_stopped();
  if (reading.streams.is_first_mention("old head " + table.name)) {
    reading.context.events.warn(
        "Could not renew the snapshot of {}, so its service may expire it before the next change is read: {}",
        table.name, error.message());
  }
  return false;
}

}  // namespace

TableReader::TableReader(ReadContext& reading, const TableSource& source, const std::optional<TableOffset>& offset)
    : context_(reading.context), engine_(reading.engine), source_(source), may_renew_(!offset && !reading.is_preview) {
  load(reading, offset);
}

void TableReader::load(ReadContext& reading, const std::optional<TableOffset>& offset) try {
  table_ = reading.load_table(source_.settings.table);
  const iceberg::TableMetadata& metadata = *table_.metadata;
  iceberg::check_readable(metadata);
  snapshot_ = metadata.head();
  if (const auto reason = offset ? why_unreadable(*offset) : std::nullopt) {
    throw Error(ErrorKind::NotFound, "The published offset cannot be read: {}", *reason)
        .with_hint("Run the pipeline first.");
  }
  if (offset && (!offset->snapshot_id || metadata.snapshot(offset->snapshot_id) != nullptr)) {
    snapshot_ = metadata.snapshot(offset->snapshot_id);
  }
  schema_ = offset ? &metadata.schema(offset->schema_id) : &metadata.schema();
  identifier_ = config::identifier_columns(*schema_, source_.settings.identifier, table_.name);
} catch (const Error& error) {
  throw error.at(source_.place);
}

void TableReader::renew_head(ReadContext& reading) {
  if (std::exchange(may_renew_, false) && renew_or_warn(reading, source_.settings.table, table_)) {
    load(reading, std::nullopt);
    reading.versions[source_.name] = offset().stored();
  }
}

std::vector<std::string> TableReader::identifier_names() const {
  std::vector<std::string> names;
  for (const int column : identifier_) {
    names.push_back(schema_->fields[column].name);
  }
  return names;
}

TableOffset TableReader::offset_at(const iceberg::Snapshot* snapshot) const {
  return {.table_uuid = table_.metadata->uuid,
          .snapshot_id = commit::id_of(snapshot),
          .sequence_number = snapshot == nullptr ? 0 : snapshot->sequence_number,
          .schema_id = schema_->id};
}

TableOffset TableReader::offset_when_made(const iceberg::Snapshot& snapshot) const {
  TableOffset offset = offset_at(&snapshot);
  offset.schema_id = snapshot.schema_id.value_or(offset.schema_id);
  return is_retyped_since(offset) ? offset : offset_at(&snapshot);
}

std::optional<std::string> TableReader::why_unreadable(const TableOffset& since) const {
  if (since.table_uuid != table_.metadata->uuid) {
    return fmt::format("{} was dropped and created again, or is now another table", table_.name);
  }
  if (since.snapshot_id && table_.metadata->snapshot(since.snapshot_id) == nullptr && may_have_changed(since)) {
    return fmt::format("snapshot {} of {}, where the last run stopped, has expired", *since.snapshot_id, table_.name);
  }
  return std::nullopt;
}

bool TableReader::descends_from(const TableOffset& offset) const {
  return offset.table_uuid == table_.metadata->uuid &&
         (!offset.snapshot_id ||
          std::ranges::contains(table_.metadata->ancestry(snapshot_), *offset.snapshot_id, &iceberg::Snapshot::id));
}

bool TableReader::may_have_changed(const TableOffset& since) const {
  return since.table_uuid != table_.metadata->uuid ||
         !commit::rows_are_same(*table_.metadata, since.snapshot_id, snapshot_);
}

std::vector<iceberg::FieldId> TableReader::unique_by(const TableOffset& since) const {
  const iceberg::TableMetadata& metadata = *table_.metadata;
  const std::vector<iceberg::FieldId> now = commit::read_state(metadata, snapshot_).unique_by;
  const bool held_before =
      !since.snapshot_id || commit::read_state(metadata, metadata.snapshot(since.snapshot_id)).unique_by == now;
  return held_before ? now : std::vector<iceberg::FieldId>{};
}

exec::RowSourcePtr TableReader::whole(const iceberg::Expression& filter,
                                      const std::optional<engine::KeyMatch>& match) const {
  return engine_.scan(table_, snapshot_, *schema_, filter, match);
}

SourceSize TableReader::size(const TableOffset& since, const iceberg::Expression& filter,
                             std::span<const int> columns) const {
  iceberg::ScanSize whole =
      iceberg::measure_scan(context_, table_, snapshot_, *schema_, filter, config::field_ids(*schema_, columns));
  SourceSize size{.rows = whole.rows, .column_bytes = std::move(whole.column_bytes)};
  if (may_have_changed(since)) {
    measure_changes(iceberg::plan_changes(context_, table_, table_.metadata->snapshot(since.snapshot_id), snapshot_),
                    size);
  }
  return size;
}

iceberg::Schema TableReader::as_read_at(const TableOffset& offset, const iceberg::Schema& schema) const {
  const iceberg::TableMetadata& metadata = *table_.metadata;
  const iceberg::Snapshot* snapshot = metadata.snapshot(offset.snapshot_id);
  if (snapshot == nullptr) {
    return schema;
  }
  // Expiry may remove a schema that no snapshot has.
  const int id = std::ranges::contains(metadata.schemas, offset.schema_id, &iceberg::Schema::id)
                     ? offset.schema_id
                     : snapshot->schema_id.value_or(schema.id);
  // A column may have been renamed before it was replaced, which only a schema in between shows.
  iceberg::Schema stored = iceberg::with_earlier_types(schema, metadata.schema(id));
  for (iceberg::Field& field : stored.fields) {
    const std::optional<iceberg::FieldId> first =
        metadata.schema(id).find(field.id) == nullptr ? iceberg::predecessor_of(metadata, field.id, id) : std::nullopt;
    if (first) {
      field = {.id = *first, .name = field.name, .type = metadata.schema(id).find(*first)->type};
    }
  }
  return stored;
}

bool TableReader::is_retyped_since(const TableOffset& since) const {
  return may_have_changed(since) && as_read_at(since, *schema_) != *schema_;
}

exec::RowSourcePtr TableReader::rows_at(const TableOffset& offset, const iceberg::Schema& schema) const {
  const iceberg::Schema stored = as_read_at(offset, schema);
  exec::RowSourcePtr rows =
      engine_.scan(table_, table_.metadata->snapshot(offset.snapshot_id), stored, {}, std::nullopt);
  if (stored == schema) {
    return rows;
  }
  std::vector<iceberg::Field> fields = schema.fields;
  std::ranges::for_each(fields, [](iceberg::Field& field) { field.write_default.reset(); });
  return data::retyped_in_place(
      std::move(rows), std::move(fields),
      fmt::format("A column of {} has changed its type, and the old rows cannot be given in the new one", table_.name),
      "--adopt recompute starts again from the present rows.");
}

exec::RowSourcePtr TableReader::whole_at(const TableOffset& offset) const {
  return may_have_changed(offset) ? rows_at(offset, *schema_) : whole();
}

const data::RowDiff& TableReader::changes(const TableOffset& since, const std::vector<int>& columns,
                                          const std::vector<int>& key) {
  const std::tuple whole(since.snapshot_id, columns, std::vector<int>());
  const std::tuple by_key(since.snapshot_id, columns, key);
  for (const auto& name : {whole, by_key}) {
    if (const auto found = changes_.find(name); found != changes_.end()) {
      return found->second;
    }
  }
  iceberg::Schema narrow{.id = schema_->id};
  std::vector<int> narrow_key;
  for (const int column : columns) {
    if (std::ranges::contains(key, column)) {
      narrow_key.push_back(static_cast<int>(narrow.fields.size()));
    }
    narrow.fields.push_back(schema_->fields[column]);
  }
  const iceberg::Snapshot* from = may_have_changed(since) ? table_.metadata->snapshot(since.snapshot_id) : snapshot_;
  const bool reads_all = columns.size() == schema_->fields.size();
  const iceberg::Schema& read = reads_all ? *schema_ : narrow;
  const std::span<const int> identifier = reads_all ? identifier_ : std::span<const int>();
  // Files cannot tell which rows changed, where the old values of a column are in another field.
  data::RowDiff diff = from != snapshot_ && as_read_at(since, read) != read
                           ? engine_.diff(engine_.keep("Reading rows", rows_at(since, read)),
                                          engine_.keep("Reading rows", rows_at(offset(), read)), identifier)
                           : engine_.net_changes(table_, from, snapshot_, read, identifier, narrow_key);
  if (!reads_all) {
    diff.removed = widen(diff.removed, *schema_, columns);
    diff.added = widen(diff.added, *schema_, columns);
  }
  return changes_.emplace(diff.has_only_keys_at_hand ? by_key : whole, diff).first->second;
}

}  // namespace floeline::sources
