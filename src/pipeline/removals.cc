#include "pipeline/removals.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/text.h"
#include "data/conformed_rows.h"
#include "exec/reshape.h"
#include "pipeline/processing.h"
#include "pipeline/transform.h"
#include "sql/record_flow.h"

namespace floeline::pipeline {
namespace {

using data::ChangeType;
using data::kChangeTypeColumn;

/// Finds the keys of rows that must leave the target. Its relations all have the identifier and the sequence under the
/// target's names.
class RemovalFinder {
 public:
  /// `result` is SQL for the transformation's rows, as an item of FROM.
  RemovalFinder(RunScope& scope, const TargetPlan& plan, std::string result)
      : scope_(scope), plan_(plan), result_(std::move(result)) {
    for (const int column : plan.target.identifier()) {
      identifier_.push_back(sql::quote_identifier(plan.target.schema().fields[column].name));
    }
    key_ = identifier_;
    if (const auto sequence = plan.target.sequence();
        sequence && !std::ranges::contains(plan.target.identifier(), *sequence)) {
      key_.push_back(sql::quote_identifier(plan.target.schema().fields[*sequence].name));
    }
  }

  /// Has each `changes.*` give its updated rows as they were, just as they came when they were written.
  void bind_old_rows() {
    for (const TableUse& use : plan_.tables) {
      if (use.reads_changes) {
        scope_.session.bind(changes_, use.reader->changes(use.since).removed);
        scope_.session.bind(
            use.changes_relation(),
            run_and_keep(scope_,
                         fmt::format("SELECT * REPLACE ('UPDATE_AFTER' AS {0}) FROM {1} WHERE {0} = 'UPDATE_BEFORE'",
                                     kChangeTypeColumn, changes_.to_sql())));
      }
    }
  }

  [[nodiscard]] exec::RowSourcePtr keys_of_result() const {
    return run_and_keep(scope_, fmt::format("SELECT DISTINCT {} FROM {}", join(key_), result_));
  }

  /// Those of `keys` for which the transformation gives neither a row nor a delete, over what is bound now.
  [[nodiscard]] exec::RowSourcePtr without_produced(exec::RowSourcePtr keys) const {
    if (keys->estimated_rows() == 0) {
      return keys;
    }
    scope_.session.bind(keys_, std::move(keys));
    const bool has_type = plan_.result_schema->GetFieldIndex(kChangeTypeColumn) >= 0;
    const std::string produced =
        fmt::format("SELECT {} FROM {}{}", join(identifier_), result_,
                    has_type ? fmt::format(" WHERE {} <> 'UPDATE_BEFORE'", kChangeTypeColumn) : "");
    return run_and_keep(
        scope_,
        fmt::format("SELECT floeline_keys.* FROM {} AS floeline_keys ANTI JOIN ({}) AS floeline_produced USING ({})",
                    keys_.to_sql(), produced, join(identifier_)));
  }

  /// A lookup may have changed since the old row was written, so the query can no longer say what became of that.
  [[nodiscard]] exec::RowSourcePtr left_by_changes(const TableUse& use, const ChangeKey& key) const {
    scope_.session.bind(changes_, use.reader->changes(use.since).removed);
    exec::RowSourcePtr keys =
        without_produced(known_keys(key, fmt::format("{} WHERE {}", changes_.to_sql(), is_taken(key)), "false"));
    if (key.is_unique) {
      return keys;
    }
    // The target's row may have come from another row of the source, with the same key.
    scope_.session.bind(key.relation, data::all_as(ChangeType::Insert, use.reader->whole()));
    return without_produced(std::move(keys));
  }

  /// Only the record that wins among those with one key decides whether its row stays.
  [[nodiscard]] exec::RowSourcePtr left_by_records(const exec::RowSourcePtr& records, const ChangeKey& key) const {
    const bool has_type = records->schema()->GetFieldIndex(kChangeTypeColumn) >= 0;
    // A delete without its key must fail the run, as it would with no filter, and not be lost.
    const std::string is_delete = has_type ? fmt::format("{} = 'DELETE'", kChangeTypeColumn) : "false";
    std::string order = fmt::format("{} DESC", sql::kArrivalColumn);
    if (goes_by_sequence()) {
      order =
          fmt::format("({0} IS NULL AND {1}) DESC, {0} DESC NULLS LAST, {2}", key.expressions.back(), is_delete, order);
    }
    const auto identifier = std::span(key.expressions).first(identifier_.size());
    scope_.session.bind(changes_, exec::with_arrivals(records, std::string(sql::kArrivalColumn)));
    scope_.environment.engine->define(
        scope_.session, key.relation,
        fmt::format(
            "SELECT * EXCLUDE ({}) FROM {} WHERE {} QUALIFY row_number() OVER (PARTITION BY {} ORDER BY {}) = 1",
            sql::kArrivalColumn, changes_.to_sql(), has_type ? is_taken(key) : "true", join(identifier), order));
    return without_produced(known_keys(key, key.relation.to_sql(), is_delete));
  }

  /// As deletes in the target's columns.
  [[nodiscard]] exec::RowSourcePtr as_deletes(exec::RowSourcePtr keys, std::size_t file_part = 0) const {
    std::vector<iceberg::Field> fields = plan_.target.fields_of_part(file_part);
    for (iceberg::Field& field : fields) {
      field.required = false;
    }
    // A key that the table cannot hold is in none of its rows.
    return data::all_as(ChangeType::Delete,
                        data::conformed_rows(std::move(keys), fields, "The keys to remove", data::Misfits::AreLeftOut));
  }

 private:
  /// Debezium's records remove rows in the order of their offsets.
  [[nodiscard]] bool goes_by_sequence() const {
    const data::MergeRules rules = merge_rules_for(plan_);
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
    scope_.session.bind(keys_, run_and_keep(scope_, fmt::format("SELECT {}, {} AS floeline_is_needed FROM {}",
                                                                join(items), is_needed, from)));
    return run_and_keep(
        scope_, fmt::format("SELECT DISTINCT {} FROM {} WHERE floeline_is_needed OR {} IS NOT NULL", join(key_),
                            keys_.to_sql(), join(goes_by_sequence() ? key_ : identifier_, " IS NOT NULL AND ")));
  }

  /// A query that filters by `_change_type` passes over some kinds of change on purpose, and those remove nothing.
  [[nodiscard]] std::string is_taken(const ChangeKey& key) const {
    std::vector<std::string> types = {"''"};
    for (const std::string_view type : data::kChangeTypeNames) {
      const std::string_view deciding =
          type == to_string(ChangeType::UpdateBefore) ? to_string(ChangeType::UpdateAfter) : type;
      if (sql::lets_through(scope_.session, plan_.query, key.relation, kChangeTypeColumn, deciding)) {
        types.push_back(sql::quote_literal(type));
      }
    }
    return fmt::format("{} IN ({})", kChangeTypeColumn, join(types));
  }

  const sql::RelationName changes_{.qualifier = "floeline", .name = "changed"};
  const sql::RelationName keys_{.qualifier = "floeline", .name = "removed_keys"};
  RunScope& scope_;
  const TargetPlan& plan_;
  std::string result_;
  /// Quoted.
  std::vector<std::string> identifier_;
  std::vector<std::string> key_;
};

bool has_updates(const TargetPlan& plan) {
  return std::ranges::any_of(plan.tables, [](const TableUse& use) {
    return use.reads_changes && use.reader->changes(use.since).counts.updated > 0;
  });
}

exec::RowSourcePtr find_by_key(RunScope& scope, const TargetPlan& plan, const RemovalFinder& finder,
                               const ChangeKey& key) {
  plan.bind_sources(scope, plan.query);
  if (const auto table = std::ranges::find(plan.tables, key.relation, &TableUse::changes_relation);
      table != plan.tables.end()) {
    return finder.left_by_changes(*table, key);
  }
  exec::RowSourcePtr records;
  for (const FileUse& use : plan.files) {
    records = use.source->name == key.relation.name ? use.rows : records;
  }
  for (const TopicUse& use : plan.topics) {
    if (use.source->name == key.relation.name) {
      records = use.rows;
    } else {
      // An older record of another topic must not hide this one's removal.
      scope.session.bind({.name = use.source->name}, exec::rows_of(use.rows->schema(), {}));
    }
  }
  return finder.left_by_records(records, key);
}

}  // namespace

void add_removals(RunScope& scope, const TargetPlan& plan, engine::Changes& changes, std::size_t file_part) {
  RemovalFinder finder(scope, plan, fmt::format("({})", plan.text));
  if (plan.removals.replays_old_rows && has_updates(plan)) {
    changes.add_step("removals", [&] {
      finder.bind_old_rows();
      const exec::RowSourcePtr keys = finder.keys_of_result();
      plan.bind_sources(scope, plan.query);
      return finder.as_deletes(finder.without_produced(keys));
    });
  }
  for (const ChangeKey& key : plan.removals.keys) {
    changes.add_step(fmt::format("removals for {} in part {}", key.relation.to_sql(), file_part),
                     [&] { return finder.as_deletes(find_by_key(scope, plan, finder, key), file_part); });
  }
}

void add_processor_removals(RunScope& scope, const TargetPlan& plan, const exec::RowSourcePtr& produced,
                            engine::Changes& changes) {
  if (plan.mode != config::WriteMode::Upsert || !has_updates(plan)) {
    return;
  }
  RemovalFinder finder(scope, plan, kProcessedRows.to_sql());
  finder.bind_old_rows();
  const exec::RowSourcePtr old_result = process(scope, plan);
  if (old_result->estimated_rows() == 0) {
    return;
  }
  scope.session.bind(kProcessedRows, old_result);
  const exec::RowSourcePtr keys = finder.keys_of_result();
  scope.session.bind(kProcessedRows, produced);
  changes.add(finder.as_deletes(finder.without_produced(keys)));
}

}  // namespace floeline::pipeline
