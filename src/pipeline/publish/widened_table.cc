#include "pipeline/publish/widened_table.h"

#include <ranges>

#include "base/text.h"
#include "commit/snapshot_builder.h"
#include "data/columns/retyped_rows.h"
#include "iceberg/planning/scan_plan.h"
#include "iceberg/types/schema_difference.h"
#include "pipeline/publish/side_table.h"

namespace floeline::pipeline {
namespace {

/// Version 2 has no row ids. A merge would otherwise store some that the real snapshot gives to other rows.
iceberg::TableMetadata draft_with_schema(const iceberg::TableMetadata& metadata, const iceberg::Schema& schema,
                                         std::int64_t now_ms) {
  std::vector<iceberg::Update> updates = {iceberg::AddSchema{schema}, iceberg::SetCurrentSchema{schema.id}};
  updates.append_range(iceberg::layout_updates_for(metadata, schema));
  iceberg::TableMetadata draft = iceberg::apply(metadata, {}, updates, now_ms).value();
  draft.format_version = 2;
  draft.properties["write.merge.mode"] = "copy-on-write";
  return draft;
}

void refuse_widened_sequence(const Environment& environment, const TargetTable& target) {
  const iceberg::Field* sequence = target.sequence() ? &target.schema().fields[*target.sequence()] : nullptr;
  if (sequence == nullptr || target.table().metadata->schema().find(sequence->id) != nullptr) {
    return;
  }
  for (const config::Target& side : ordering_targets(target.config())) {
    if (TargetTable(environment, side).holds_rows()) {
      throw Error(ErrorKind::Input, "The sequence column {} of {} now holds fractions, and {} has it as whole numbers",
                  printable(sequence->name), target.name(), side.table.to_string())
          .with_hint("Round it in the query, or declare it as long, which makes such rows bad rows.");
    }
  }
}

}  // namespace

exec::RowSourcePtr stored_rows(engine::Engine& engine, const TargetTable& target) {
  const iceberg::Schema stored = iceberg::with_earlier_types(target.schema(), target.table().metadata->schema());
  std::vector<std::vector<int>> places;
  for (const int column : config::all_columns(stored)) {
    places.push_back({column});
  }
  return data::retyped_rows(engine.scan(target.table(), target.head(), stored, {}, std::nullopt),
                            target.schema().fields, std::move(places),
                            fmt::format("A column of {} cannot widen", target.name()));
}

WidenedTable::WidenedTable(const Environment& environment, const TargetTable& target)
    : context_(environment.context), table_(target.table()) {
  refuse_widened_sequence(environment, target);
  const auto draft = std::make_shared<iceberg::TableMetadata>(
      draft_with_schema(*table_.metadata, target.schema(), context_.clock.now_ms()));
  table_.metadata = draft;
  const exec::RowSourcePtr rows = stored_rows(*environment.engine, target);
  const auto changes = environment.engine->new_changes(table_, target.schema(), {}, rows->estimated_rows(), nullptr);
  changes->add(rows);
  changes->finish();
  changes->merge(table_, nullptr, {});
  files_ = changes->write().added;

  const auto with_files = std::make_shared<iceberg::TableMetadata>(*draft);
  const iceberg::Snapshot snapshot =
      commit::SnapshotBuilder(context_).build(table_, nullptr, target.schema(), {.added = files_}, {});
  with_files->snapshots.put(snapshot);
  with_files->last_sequence_number = snapshot.sequence_number;
  with_files->refs[iceberg::kMainBranch].snapshot_id = snapshot.id;
  table_.metadata = with_files;
}

iceberg::FileChanges WidenedTable::in_place_of(const iceberg::Table& main, const iceberg::FileChanges& merged) const {
  const std::set<std::string> replaced(std::from_range,
                                       merged.removed | std::views::transform(&iceberg::DataFile::path));
  iceberg::FileChanges files{.added = merged.added};
  std::ranges::copy_if(files_, std::back_inserter(files.added),
                       [&](const iceberg::DataFile& file) { return !replaced.contains(file.path); });
  std::set<std::string> deletes;
  for (iceberg::LiveFile& live : iceberg::plan_scan(context_, main, main.metadata->head(), main.metadata->schema())) {
    files.removed.push_back(std::move(live.file));
    for (const auto& file : live.deletes) {
      if (deletes.insert(file->identity()).second) {
        files.removed.push_back(*file);
      }
    }
  }
  return files;
}

}  // namespace floeline::pipeline
