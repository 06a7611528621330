#include "pipeline/strategies/removals.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/text.h"
#include "data/columns/conformed_rows.h"
#include "exec/reshape.h"
#include "pipeline/strategies/processing.h"
#include "pipeline/strategies/transformer.h"
#include "sql/analysis/record_flow.h"

namespace floeline::pipeline {
namespace {

using data::ChangeType;
using data::kChangeTypeColumn;

/// Finds the keys of rows that must leave the target. Its relations all have the identifier and the sequence under the
/// target's names.
class RemovalFinder {
 public:
  /// `result` is SQL for the transformation's rows, as an item of FROM.
  RemovalFinder(Transformer& transformer, std::string result)
      : transformer_(transformer), plan_(transformer.plan()), result_(std::move(result)) {
    const TargetPlan& plan = plan_;
    for (const int column : plan.target.identifier()) {
      identifier_.push_back(sql::quote_identifier(plan.target.schema().fields[column].name));
    }
    key_ = identifier_;
    if (const auto sequence = plan.target.sequence();
        sequence && !std::ranges::contains(plan.target.identifier(), *sequence)) {
      key_.push_back(sql::quote_identifier(plan.target.schema().fields[*sequence].name));
    }
    // In a history every record counts, and not only the last of its row.
    if (plan.mode->traits.keeps_versions && !plan.merge_rules().deletes_lack_sequence) {
      identifier_ = key_;
    }
  }

  /// Has each `changes.*` give its updated rows as they were, just as they came when they were written.
  void bind_old_rows() {
    for (const sources::VersionedInput* input : plan_.versioned_inputs()) {
      if (input->use.reads_changes) {
        transformer_.session().bind(changes_, input->changes().removed);
        transformer_.session().bind(input->changes_relation(),
                                    transformer_.keep(fmt::format(
                                        "SELECT * REPLACE ('UPDATE_AFTER' AS {0}) FROM {1} WHERE {0} = 'UPDATE_BEFORE'",
                                        kChangeTypeColumn, changes_.to_sql())));
      }
    }
  }

  [[nodiscard]] exec::RowSourcePtr keys_of_result(std::string_view condition = "true") const {
    return transformer_.keep(fmt::format("SELECT DISTINCT {} FROM {} WHERE {}", join(key_), result_, condition));
  }

  /// The keys of a source's old rows of one kind. A lookup may have changed since those were written, so the query can
  /// no longer say what became of them.
  [[nodiscard]] exec::RowSourcePtr keys_of_old_rows(const sources::VersionedInput& input, const ChangeKey& key,
                                                    ChangeType type) const {
    transformer_.session().bind(changes_, input.changes().removed);
    return known_keys(
        key,
        fmt::format("{} WHERE {} = '{}' AND {}", changes_.to_sql(), kChangeTypeColumn, to_string(type), is_taken(key)),
        "false");
  }

  /// Those of `keys` for which the transformation gives neither a row nor a delete, over what is bound now.
  [[nodiscard]] exec::RowSourcePtr without_produced(exec::RowSourcePtr keys) const {
    return without(std::move(keys), "'UPDATE_BEFORE'", "true");
  }

  /// Removes the rows that stood for a source's updated and deleted rows.
  void add_for_old_rows(const exec::RowSourcePtr& updated, const exec::RowSourcePtr& deleted, const std::string& step,
                        engine::Changes& changes) const {
    if (!plan_.removals.may_share_keys) {
      const exec::RowSourcePtr keys = without_produced(exec::concatenate(updated->schema(), {updated, deleted}));
      changes.add_step(step, [&] { return as_deletes(keys); });
      return;
    }
    // Several source rows may give one identifier, so the best of those that give it now takes the old row's place.
    const bool clears = plan_.removals.clears_before_replacing;
    const exec::RowSourcePtr keys = exec::concatenate(
        updated->schema(), {without_rewritten(updated), clears ? deleted : without_rewritten(deleted)});
    if (keys->estimated_rows() == 0) {
      return;
    }
    for (const sources::VersionedInput* input : plan_.versioned_inputs()) {
      if (input->use.reads_changes) {
        transformer_.session().bind(input->changes_relation(), data::all_as(ChangeType::Insert, input->whole()));
      }
    }
    const exec::RowSourcePtr gone = without_produced(keys);
    changes.add_step(step, [&] { return as_deletes(clears ? keys : gone); });
    if (gone->estimated_rows() < keys->estimated_rows()) {
      transformer_.session().bind(keys_, keys);
      transformer_.add_result(
          fmt::format("SELECT floeline_rows.* FROM {0} AS floeline_rows SEMI JOIN {1} USING ({2}) "
                      "QUALIFY row_number() OVER (PARTITION BY {2} ORDER BY {3} DESC, floeline_rows) = 1",
                      result_, keys_.to_sql(), join(identifier_), key_.back()),
          changes, step);
    }
  }

  /// Only the record that wins among those with one key decides whether its row stays. This has the relation give just
  /// those, and gives their keys.
  [[nodiscard]] exec::RowSourcePtr bind_last_records(const exec::RowSourcePtr& records, const ChangeKey& key) const {
    const bool has_type = records->schema()->GetFieldIndex(kChangeTypeColumn) >= 0;
    // A delete without its key must fail the run, as it would with no filter, and not be lost.
    const std::string is_delete = has_type ? fmt::format("{} = 'DELETE'", kChangeTypeColumn) : "false";
    std::string order = fmt::format("{} DESC", sql::kArrivalColumn);
    if (goes_by_sequence()) {
      order =
          fmt::format("({0} IS NULL AND {1}) DESC, {0} DESC NULLS LAST, {2}", key.expressions.back(), is_delete, order);
    }
    const auto identifier = std::span(key.expressions).first(identifier_.size());
    transformer_.session().bind(changes_, exec::with_arrivals(records, std::string(sql::kArrivalColumn)));
    transformer_.engine().define(
        transformer_.session(), key.relation,
        fmt::format(
            "SELECT * EXCLUDE ({}) FROM {} WHERE {} QUALIFY row_number() OVER (PARTITION BY {} ORDER BY {}) = 1",
            sql::kArrivalColumn, changes_.to_sql(), has_type ? is_taken(key) : "true", join(identifier), order));
    return known_keys(key, key.relation.to_sql(), is_delete);
  }

  /// As deletes in the target's columns.
  [[nodiscard]] exec::RowSourcePtr as_deletes(exec::RowSourcePtr keys, std::size_t part = 0) const {
    std::vector<iceberg::Field> fields = plan_.target.fields_of_part(part);
    for (iceberg::Field& field : fields) {
      field.required = false;
    }
    // A key that the table cannot hold is in none of its rows.
    return data::all_as(ChangeType::Delete,
                        data::conformed_rows(std::move(keys), fields, "The keys to remove", data::Misfits::AreLeftOut));
  }

 private:
  /// The keys that no result row has, leaving aside rows of the `ignored` types and those that fail the `condition`.
  [[nodiscard]] exec::RowSourcePtr without(exec::RowSourcePtr keys, std::string_view ignored,
                                           const std::string& condition) const {
    if (keys->estimated_rows() == 0) {
      return keys;
    }
    transformer_.session().bind(keys_, std::move(keys));
    std::vector<std::string> tests = {condition};
    for (const std::string& column : identifier_) {
      tests.push_back(fmt::format("produced.{0} = keys.{0}", column));
    }
    const bool has_type = plan_.result_schema->GetFieldIndex(kChangeTypeColumn) >= 0;
    return transformer_.keep(fmt::format(
        "SELECT keys.* FROM {} AS keys ANTI JOIN (FROM {} WHERE {}) AS produced ON {}", keys_.to_sql(), result_,
        has_type ? fmt::format("{} NOT IN ({})", kChangeTypeColumn, ignored) : "true", join(tests, " AND ")));
  }

  /// Those of `keys` for which the transformation gives no row that can replace the old one.
  [[nodiscard]] exec::RowSourcePtr without_rewritten(exec::RowSourcePtr keys) const {
    return without(
        std::move(keys), "'UPDATE_BEFORE', 'DELETE'",
        plan_.removals.clears_before_replacing ? fmt::format("produced.{0} >= keys.{0}", key_.back()) : "true");
  }

  /// Debezium's records remove rows in the order of their offsets.
  [[nodiscard]] bool goes_by_sequence() const {
    const data::MergeRules rules = plan_.merge_rules();
    return rules.sequence && !rules.deletes_lack_sequence;
  }

  /// The keys of the rows of `from`, less those with a NULL unless `is_needed` holds.
  [[nodiscard]] exec::RowSourcePtr known_keys(const ChangeKey& key, const std::string& from,
                                              const std::string& is_needed) const {
    std::vector<std::string> items;
    for (std::size_t i = 0; i < key_.size(); ++i) {
      items.push_back(fmt::format("{} AS {}", key.expressions[i], key_[i]));
    }
    // In two steps, since DuckDB 1.5.1 gets TRY() wrong within a filter.
    transformer_.session().bind(keys_, transformer_.keep(fmt::format("SELECT {}, {} AS floeline_is_needed FROM {}",
                                                                     join(items), is_needed, from)));
    return transformer_.keep(fmt::format("SELECT DISTINCT {} FROM {} WHERE floeline_is_needed OR {} IS NOT NULL",
                                         join(key_), keys_.to_sql(),
                                         join(goes_by_sequence() ? key_ : identifier_, " IS NOT NULL AND ")));
  }

  /// A query that filters by `_change_type` passes over some kinds of change on purpose, and those remove nothing.
  [[nodiscard]] std::string is_taken(const ChangeKey& key) const {
    std::vector<std::string> types = {"''"};
    for (const std::string_view type : data::kChangeTypeNames) {
      const std::string_view deciding =
          type == to_string(ChangeType::UpdateBefore) ? to_string(ChangeType::UpdateAfter) : type;
      if (sql::lets_through(transformer_.session(), plan_.query(), key.relation, kChangeTypeColumn, deciding)) {
        types.push_back(sql::quote_literal(type));
      }
    }
    return fmt::format("{} IN ({})", kChangeTypeColumn, join(types));
  }

  const sql::RelationName changes_{.qualifier = "floeline", .name = "changed"};
  const sql::RelationName keys_{.qualifier = "floeline", .name = "removed_keys"};
  Transformer& transformer_;
  const TargetPlan& plan_;
  std::string result_;
  /// Quoted.
  std::vector<std::string> identifier_;
  std::vector<std::string> key_;
};

bool has_old_rows(const TargetPlan& plan, bool counts_deletes) {
  return std::ranges::any_of(plan.versioned_inputs(), [&](const sources::VersionedInput* input) {
    const data::ChangeCounts counts = input->use.reads_changes ? input->changes().counts : data::ChangeCounts{};
    return counts.updated > 0 || (counts_deletes && counts.deleted > 0);
  });
}

/// Binds the inputs for the query to run on one input's records alone, and gives those.
exec::RowSourcePtr records_of(Transformer& transformer, const ChangeKey& key) {
  exec::RowSourcePtr records;
  for (const sources::Input* input : transformer.plan().batch_inputs()) {
    const exec::RowSourcePtr& rows = transformer.batch_of(*input).rows;
    if (input->relation() == key.relation) {
      records = rows;
    } else if (input->is_stream()) {
      // An older record of another stream must not hide this one's removal.
      transformer.session().bind(input->relation(), exec::rows_of(rows->schema(), {}));
    }
  }
  return records;
}

/// The stream's columns that a processor passes on as the identifier and the sequence, if its scope says so.
std::optional<ChangeKey> declared_key(const TargetPlan& plan, const sources::Input& input) {
  const auto& scopes = plan.config().processor->scope;
  const auto declared =
      std::ranges::find_if(scopes, [&](const auto& entry) { return equals_ignoring_case(entry.first, input.name()); });
  ChangeKey key{.relation = input.relation()};
  for (const int column : key_columns_of(plan)) {
    const std::string& name = plan.target.schema().fields[column].name;
    if (declared == scopes.end() || input.batch().rows->schema()->GetFieldIndex(name) < 0 ||
        (column != plan.target.sequence() && !std::ranges::contains(declared->second, name))) {
      return std::nullopt;
    }
    key.expressions.push_back(sql::quote_identifier(name));
  }
  return key;
}

void add_processor_removals_for(Transformer& transformer, const sources::Input& input, engine::Changes& changes) {
  const TargetPlan& plan = transformer.plan();
  const std::optional<ChangeKey> key = declared_key(plan, input);
  const std::int64_t deletes = input.records().value_or(sources::Records{}).deletes;
  if (!key && deletes > 0 && changes.delete_count() == 0) {
    throw Error(ErrorKind::Config, "{} was given {} and passed none on, so their rows would stay",
                plan.config().processor->name, format_count(deletes, "delete"))
        .with_hint("Return those records with their _change_type, or give it a scope of {} that holds the identifier.",
                   input.name());
  }
  if (!key || plan.config().patches || !input.has_new_rows()) {
    return;
  }
  const RemovalFinder finder(transformer, kProcessedRows.to_sql());
  transformer.bind();
  const exec::RowSourcePtr keys = finder.bind_last_records(records_of(transformer, *key), *key);
  transformer.session().bind(key->relation, transformer.keep("FROM " + key->relation.to_sql()));
  const exec::RowSourcePtr result = process(transformer);
  transformer.session().bind(kProcessedRows,
                             result->estimated_rows() == 0 ? exec::rows_of(plan.result_schema, {}) : result);
  changes.add(finder.as_deletes(finder.without_produced(keys)));
}

}  // namespace

void add_removals(Transformer& transformer, engine::Changes& changes, std::size_t part) {
  const TargetPlan& plan = transformer.plan();
  RemovalFinder finder(transformer, fmt::format("({})", plan.query().text()));
  const RemovalPlan& removals = plan.removals;
  if (removals.replays_old_rows && has_old_rows(plan, removals.may_share_keys)) {
    finder.bind_old_rows();
    const exec::RowSourcePtr updated = finder.keys_of_result();
    transformer.bind();
    // Unless keys are shared, the query's own deletes do all that is needed.
    const exec::RowSourcePtr deleted = removals.may_share_keys
                                           ? finder.keys_of_result(fmt::format("{} = 'DELETE'", kChangeTypeColumn))
                                           : exec::rows_of(updated->schema(), {});
    finder.add_for_old_rows(updated, deleted, "removals", changes);
  }
  for (const ChangeKey& key : removals.keys) {
    const std::string step = fmt::format("removals for {} in part {}", key.relation.to_sql(), part);
    transformer.bind();
    const std::vector<const sources::VersionedInput*> tables = plan.versioned_inputs();
    if (const auto table = std::ranges::find(tables, key.relation, &sources::VersionedInput::changes_relation);
        table != tables.end()) {
      finder.add_for_old_rows(finder.keys_of_old_rows(**table, key, ChangeType::UpdateBefore),
                              finder.keys_of_old_rows(**table, key, ChangeType::Delete), step, changes);
    } else {
      changes.add_step(step, [&] {
        return finder.as_deletes(finder.without_produced(finder.bind_last_records(records_of(transformer, key), key)),
                                 part);
      });
    }
  }
}

void add_processor_removals(Transformer& transformer, const exec::RowSourcePtr& produced, engine::Changes& changes) {
  const TargetPlan& plan = transformer.plan();
  if (!plan.mode->traits.applies_changes) {
    return;
  }
  for (const sources::Input* input : plan.batch_inputs()) {
    if (input->is_stream()) {
      add_processor_removals_for(transformer, *input, changes);
    }
  }
  if (!has_old_rows(plan, /*counts_deletes=*/false)) {
    return;
  }
  RemovalFinder finder(transformer, kProcessedRows.to_sql());
  finder.bind_old_rows();
  const exec::RowSourcePtr old_result = process(transformer);
  if (old_result->estimated_rows() == 0) {
    return;
  }
  transformer.session().bind(kProcessedRows, old_result);
  const exec::RowSourcePtr keys = finder.keys_of_result();
  transformer.session().bind(kProcessedRows, produced);
  changes.add(finder.as_deletes(finder.without_produced(keys)));
}

}  // namespace floeline::pipeline
