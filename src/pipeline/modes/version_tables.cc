#include "pipeline/modes/version_tables.h"

#include <algorithm>

#include <arrow/type.h>

#include "data/changes/row_diff.h"
#include "data/columns/arrow_types.h"
#include "data/versions/versions.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "pipeline/publish/publication.h"
#include "pipeline/publish/widened_table.h"

namespace floeline::pipeline {

VersionTables::VersionTables(const Environment& environment, const RunIdentity& run, const TargetTable& target,
                             Intent& intent)
    : environment_(environment), run_(run), target_(target) {
  engine::Lookups lookups;
  if (target.holds_rows()) {
    lookups.stored = {intent.widened ? intent.widened->table() : target.table(), target.schema(), target.identifier()};
  }
  if (target.sequence()) {
    events_.emplace(environment, side_target(target.config(), kEventsSuffix));
  }
  if (has_kept_events()) {
    lookups.kept_events = lookup_of_events();
  }
  const engine::SideRows folded =
      intent.changes->resolve_order({.now_micros = intent.state.time_ms.value_or(run.time_ms) * 1000,
                                     .unavailable_is_absent = intent.missing.has_placeholders,
                                     .doubtful_columns = intent.missing.doubtful_columns},
                                    lookups);
  if (intent.missing.on_incomplete) {
    exec::for_each_batch(*folded.incomplete, intent.missing.on_incomplete);
  }
  if (events_) {
    write_events(folded.events);
  }
  intent.changes =
      new_changes(environment, target, {.identifier = target.row_identifier()}, folded.versions->estimated_rows());
  intent.changes->add(folded.versions);
  intent.changes->finish();
  intent.needs_same_rows = true;
  // The target's commit is what makes a rival that read the events look again.
  intent.moves_state |= !changed_tables().empty();
}

bool VersionTables::has_kept_events() const {
  return events_ && target_.head() != nullptr && events_->table.holds_rows();
}

void VersionTables::shape_events() {
  TargetTable& side = events_->table;
  if (side.exists() && side.table().metadata->schema().find(data::kIsDeleteColumn) == nullptr) {
    throw not_a_side_table(side, target_, data::kIsDeleteColumn);
  }
  event_fields_ = data::event_columns(target_.schema());
  for (iceberg::Field& field : event_fields_) {
    field.name = name_in(side, target_, field);
    field.required = false;
  }
  std::vector<std::string>& identifier = side.config().identifier;
  for (const int column : target_.row_identifier()) {
    identifier.push_back(event_fields_[column].name);
  }
  identifier.emplace_back(data::kIsDeleteColumn);
  side.config().format_version = target_.format_version();
  if (has_kept_events()) {
    side.expect_retyping();
  } else if (side.exists()) {
    side.write_as({.name = run_.pipeline, .mode = {.owns_table = true, .replaces_rows = true}});
  }
  side.expect_scattered_updates();
  side.shape_for(*data::with_change_type(data::to_arrow(event_fields_)), identifier, true, event_fields_);
}

engine::Lookup VersionTables::lookup_of_events() {
  shape_events();
  const TargetTable& side = events_->table;
  if (side.widens_fields()) {
    widened_events_ = std::make_shared<WidenedTable>(environment_, side);
  }
  iceberg::Schema schema;
  for (const iceberg::Field& field : event_fields_) {
    schema.fields.push_back(*side.schema().find_ignoring_case(field.name));
  }
  return {widened_events_ ? widened_events_->table() : side.table(), std::move(schema), target_.identifier()};
}

void VersionTables::write_events(const exec::RowSourcePtr& rows) {
  TargetTable& side = events_->table;
  const bool replaces_all = side.holds_rows() && !has_kept_events();
  if (rows->estimated_rows() == 0 && !replaces_all && !widened_events_) {
    return;
  }
  if (event_fields_.empty()) {
    shape_events();
  }
  Intent intent{.changes = new_changes(environment_, side, {.identifier = side.identifier()}, rows->estimated_rows()),
                .ownership = {.whole_table = replaces_all},
                .widened = widened_events_};
  const exec::SchemaPtr renamed = data::with_change_type(data::to_arrow(event_fields_));
  intent.changes->add(side.fit(exec::rearrange(rows, renamed, exec::leading_columns(renamed->num_fields()))));
  events_->publication =
      std::make_unique<Publication>(environment_, run_, side, std::move(intent), nullptr, nullptr, 0);
}

std::vector<SideTable*> VersionTables::changed_tables() {
  return events_ && events_->publication ? std::vector{&*events_} : std::vector<SideTable*>{};
}

bool VersionTables::still_applies(const iceberg::Table& table) const {
  return !events_ || is_as_it_was(environment_, events_->table, target_, table);
}

}  // namespace floeline::pipeline
