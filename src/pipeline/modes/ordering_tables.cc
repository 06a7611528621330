#include "pipeline/modes/ordering_tables.h"

#include <algorithm>

#include <arrow/type.h>

#include "config/columns.h"
#include "data/changes/row_diff.h"
#include "exec/arrow_status.h"
#include "exec/reshape.h"
#include "pipeline/publish/publication.h"
#include "pipeline/publish/widened_table.h"

namespace floeline::pipeline {

OrderingTables::OrderingTables(const Environment& environment, const RunIdentity& run, const TargetTable& target,
                               Intent& intent)
    : environment_(environment), run_(run), target_(target), rules_(intent.changes->rules()) {
  // Deletes that lack a sequence value need the same folding as rows with placeholders.
  const bool has_unordered_deletes = rules_.deletes_lack_sequence && intent.changes->delete_count() > 0;
  const data::OrderingOptions terms{.now_micros = run.time_ms * 1000,
                                    .oldest_kept_micros = oldest_kept_micros(),
                                    .null_is_absent = target.config().patches,
                                    .unavailable_is_absent = intent.missing.has_placeholders || has_unordered_deletes,
                                    .doubtful_columns = intent.missing.doubtful_columns,
                                    .lacks_columns = !rules_.lacked_by_part.empty()};
  has_folded_ = terms.folds();
  engine::Lookups lookups;
  if (rules_.sequence) {
    tombstones_.emplace(environment, side_target(target.config(), kTombstonesSuffix));
  }
  // Such deletes are in order with the rows around them, so their tombstones are only for other writers.
  if (rules_.sequence && !rules_.deletes_lack_sequence) {
    lookups.tombstones = lookup_in(*tombstones_, data::tombstone_columns(target.schema(), rules_));
  }
  if (rules_.sequence && target.config().patches) {
    sequences_.emplace(environment, side_target(target.config(), kSequencesSuffix));
    lookups.sequences = lookup_in(*sequences_, data::sequence_columns(target.schema(), rules_));
  }
  if (has_folded_) {
    lookups.stored = {intent.widened ? intent.widened->table() : target.table(), target.schema(), target.identifier()};
  }

  const engine::SideRows gained = intent.changes->resolve_order(terms, lookups);
  if (gained.incomplete && intent.missing.on_incomplete) {
    exec::for_each_batch(*gained.incomplete, intent.missing.on_incomplete);
  }
  if (tombstones_) {
    write(*tombstones_, with_expired(gained.tombstones), true);
  }
  if (sequences_) {
    write(*sequences_, gained.sequences, false);
  }
  // The target's commit is what makes a rival that read these tables look again.
  intent.moves_state |= std::ranges::any_of(
      changed_tables(), [](const SideTable* side) { return side->publication->counts().total() > 0; });
}

/// What is left from a dropped table says nothing of a new one, and values of one sequence column nothing of another.
bool OrderingTables::is_in_force(const SideTable& side) const {
  if (target_.head() == nullptr || !side.table.holds_rows()) {
    return false;
  }
  const iceberg::Schema& stored = side.table.table().metadata->schema();
  const bool is_tombstones = &side == &*tombstones_;
  if (stored.find(is_tombstones ? "_deleted_at" : "_sequences") == nullptr) {
    // It is someone else's, and schema_of() says so.
    return true;
  }
  return is_tombstones ? !target_.changes_sequence() &&
                             column_in(side.table, target_, target_.schema().fields[*rules_.sequence]) != nullptr
                       : !target_.changes_rules();
}

/// The side table's ids with the target's types, which may have been promoted since.
iceberg::Schema OrderingTables::schema_of(const SideTable& side, std::vector<iceberg::Field> fields) const {
  for (iceberg::Field& field : fields) {
    const iceberg::Field* known = column_in(side.table, target_, field);
    if (known == nullptr || known->type.fields.size() != field.type.fields.size()) {
      throw not_a_side_table(side.table, target_, field.name);
    }
    field = {.id = known->id, .name = field.name, .type = field.type};
    for (std::size_t i = 0; i < field.type.fields.size(); ++i) {
      field.type.fields[i].id = known->type.fields[i].id;
    }
  }
  return {.fields = std::move(fields)};
}

std::optional<engine::Lookup> OrderingTables::lookup_in(const SideTable& side,
                                                        std::vector<iceberg::Field> fields) const {
  if (!is_in_force(side)) {
    return std::nullopt;
  }
  return engine::Lookup{side.table.table(), schema_of(side, std::move(fields)),
                        exec::leading_columns(rules_.identifier.size())};
}

void OrderingTables::write(SideTable& side, const exec::RowSourcePtr& rows, bool has_sequence) {
  const bool replaces_all = side.table.holds_rows() && !is_in_force(side);
  if (rows->estimated_rows() == 0 && !replaces_all) {
    return;
  }
  // The side table keeps the names that it was made with.
  std::vector<iceberg::Field> passed_on;
  std::vector<std::string> names = rows->schema()->field_names();
  for (std::size_t i = 0; i + 2 < names.size(); ++i) {
    iceberg::Field& field = passed_on.emplace_back(*target_.schema().find(names[i]));
    names[i] = field.name = name_in(side.table, target_, field);
  }
  const exec::RowSourcePtr renamed =
      exec::rearrange(rows, exec::unwrap(rows->schema()->WithNames(names)), exec::leading_columns(names.size()));
  side.table.config().identifier.assign(names.begin(), names.begin() + std::ssize(rules_.identifier));
  side.table.config().format_version = target_.format_version();
  if (side.table.exists() && !is_in_force(side)) {
    // Its rows go, so it can take another sequence column's name and type.
    side.table.write_as({.name = run_.pipeline, .mode = {.owns_table = true, .replaces_rows = true}});
  }
  if (has_sequence) {
    side.table.config().sequence_by = name_in(side.table, target_, target_.schema().fields[*rules_.sequence]);
  }
  side.table.expect_scattered_updates();
  side.table.shape_for(*renamed->schema(), side.table.config().identifier, true, passed_on);
  side.merge(environment_, run_, renamed,
             {.identifier = side.table.identifier(),
              .sequence = side.table.sequence(),
              .sequence_binds_stored = has_sequence && !replaces_all},
             {.whole_table = replaces_all});
}

std::int64_t OrderingTables::oldest_kept_micros() const {
  return std::max<std::int64_t>(0, run_.time_ms - target_.config().keep_tombstones_ms.value_or(run_.time_ms)) * 1000;
}

exec::RowSourcePtr OrderingTables::with_expired(const exec::RowSourcePtr& new_tombstones) const {
  const std::optional<std::int64_t> keep_ms = target_.config().keep_tombstones_ms;
  if (!keep_ms || !is_in_force(*tombstones_)) {
    return new_tombstones;
  }
  const iceberg::Table& table = tombstones_->table.table();
  const iceberg::Schema schema = schema_of(*tombstones_, data::tombstone_columns(target_.schema(), rules_));
  // Files are opened only once they are well overdue, so that not every batch has some to remove.
  const iceberg::Expression overdue{.op = iceberg::Expression::Op::Lt,
                                    .field_id = schema.fields.back().id,
                                    .value = oldest_kept_micros() - (std::min(*keep_ms, run_.time_ms) * 100)};
  engine::Engine& engine = *environment_.engine;
  const exec::RowSourcePtr expired =
      engine.keep("Reading stored rows",
                  data::tombstones_before(engine.scan(table, table.metadata->head(), schema, overdue, std::nullopt),
                                          oldest_kept_micros()));
  // They come first, so that a new one for the same row wins.
  return exec::concatenate(new_tombstones->schema(), {data::all_as(data::ChangeType::Delete, expired), new_tombstones});
}

std::vector<SideTable*> OrderingTables::changed_tables() {
  std::vector<SideTable*> tables;
  for (std::optional<SideTable>* side : {&tombstones_, &sequences_}) {
    if (*side && (*side)->publication) {
      tables.push_back(&**side);
    }
  }
  return tables;
}

bool OrderingTables::still_applies(const iceberg::Table& table) const {
  const iceberg::TableMetadata& metadata = *table.metadata;
  if (has_folded_ && !commit::rows_are_same(metadata, commit::id_of(target_.head()), metadata.head())) {
    return false;
  }
  if (metadata.property(kWriteRulesProperty, "") != target_.table().metadata->property(kWriteRulesProperty, "")) {
    return false;
  }
  return !tombstones_ || is_as_it_was(environment_, tombstones_->table, target_, table);
}

}  // namespace floeline::pipeline
