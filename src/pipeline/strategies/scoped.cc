#include "pipeline/strategies/scoped.h"

#include <algorithm>

#include "base/text.h"
#include "data/columns/conformed_rows.h"
#include "config/columns.h"
#include "pipeline/strategies/processing.h"
#include "pipeline/strategies/changed_source.h"
#include "pipeline/strategies/strategy.h"
#include "pipeline/strategies/transformer.h"

namespace floeline::pipeline {
namespace {

using sql::quote_identifier;

sql::RelationName internal(std::string name) { return {.qualifier = "floeline", .name = std::move(name)}; }

/// One pass's K, bound in the session, and the result columns that its columns stand for.
struct Keys {
  sql::RelationName relation;
  std::vector<std::string> result_columns;

  /// Joins the relation `result` to it. NULL is a value like any other.
  [[nodiscard]] std::string join_clause(std::string_view kind) const {
    std::vector<std::string> matches;
    for (std::size_t i = 0; i < result_columns.size(); ++i) {
      matches.push_back(fmt::format("result.{} IS NOT DISTINCT FROM {}.{}", quote_identifier(result_columns[i]),
                                    relation.name, key_column_name(i)));
    }
    return fmt::format(" {} JOIN {} ON {}", kind, relation.to_sql(), join(matches, " AND "));
  }
};

class ScopedRun {
 public:
  ScopedRun(RunScope& scope, const TargetPlan& plan, std::int64_t expected_rows)
      : scope_(scope),
        plan_(plan),
        engine_(*scope.environment.engine),
        intent_{.changes = new_changes(scope, plan, merge_rules_for(plan), expected_rows)} {}

  /// False if K does not fit in memory.
  bool add_source_pass(const SourceCut& cut) {
    const sql::RelationName images = internal("images");
    scope_.session.bind(images, without_change_type(cut.changes().all()));
    std::vector<std::string> expressions;
    std::vector<int> columns;
    for (const sql::ScopeColumn& column : cut.columns()) {
      expressions.push_back(column.expression);
      columns.push_back(target_column_of(plan_, column));
    }
    const std::optional<Keys> keys =
        collect_keys(expressions, images.to_sql(), columns, cut.stored_row_bounds(engine_), cut.after_images_suffice());
    if (!keys) {
      return false;
    }
    // Every pass sees the other sources whole, at their new snapshots.
    plan_.bind_sources(scope_, plan_.query);
    cut.bind(scope_, keys->relation);
    process_part(scope_, plan_);
    add_rows(fmt::format("({})", plan_.text), *keys, cut.after_images_suffice() && cut.is_row_by_row());
    return true;
  }

  /// K is the identifiers of the rows that pass, as stored or as they should be: a row may move in or out.
  bool add_where_pass(const std::string& predicate) {
    const iceberg::Schema& schema = plan_.target.schema();
    const auto passing = [&](std::string_view rows) {
      try {
        return sql::Query(scope_.session, fmt::format("SELECT * FROM {} WHERE ({}\n)", rows, predicate));
      } catch (const Error& error) {
        throw error.at("--where");
      }
    };
    const sql::Query wanted = passing(fmt::format("({})", plan_.text));
    plan_.bind_sources(scope_, wanted);
    process_part(scope_, plan_);
    const sql::RelationName produced = internal("produced");
    scope_.session.bind(produced, run_and_keep(scope_, wanted.text()));
    const sql::RelationName stored = internal("stored");
    const sql::Query present = passing(stored.to_sql());
    scope_.session.bind(stored, engine_.scan(plan_.target.table(), plan_.target.head(), schema,
                                             present.filter_on(stored, schema), std::nullopt));

    std::vector<int> columns = plan_.target.identifier().empty() ? compared_columns(plan_) : plan_.target.identifier();
    std::erase_if(columns, [&](int column) {
      return std::ranges::contains(plan_.target.missing_columns(), schema.fields[column].name);
    });
    std::vector<std::string> names;
    for (const int column : columns) {
      names.push_back(quote_identifier(schema.fields[column].name));
    }
    const std::string both = fmt::format("(SELECT {0} FROM ({1}) UNION ALL SELECT {0} FROM {2})", join(names),
                                         present.text(), produced.to_sql());
    const std::optional<Keys> keys = collect_keys(names, both, columns, {}, /*seldom_repeat=*/false);
    if (!keys) {
      return false;
    }
    // Rows outside the predicate matter only if one has left it, or may win on its sequence value.
    const std::string departed = fmt::format("FROM {} EXCEPT SELECT {} FROM {} LIMIT 1", keys->relation.to_sql(),
                                             join(names), produced.to_sql());
    if (!plan_.target.identifier().empty() &&
        (plan_.target.sequence() || engine_.tally(scope_.session, departed).rows > 0)) {
      plan_.bind_sources(scope_, plan_.query);
      add_rows(fmt::format("({})", plan_.text), *keys, false);
    } else {
      add_rows(produced.to_sql(), *keys, true);
    }
    return true;
  }

  Intent finish() { return std::move(intent_); }

 private:
  /// Binds the values of `expressions`, and for a sync target takes ownership of the stored rows that have
  /// them in `columns`.
  std::optional<Keys> collect_keys(std::span<const std::string> expressions, const std::string& from,
                                   const std::vector<int>& columns, iceberg::Expression bounds, bool seldom_repeat) {
    Keys keys{.relation = internal(fmt::format("keys_{}", earlier_.size()))};
    std::vector<std::string> selected;
    std::vector<iceberg::Field> fields;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const iceberg::Field& stored = plan_.target.schema().fields[columns[i]];
      keys.result_columns.push_back(stored.name);
      selected.push_back(fmt::format("{} AS {}", expressions[i], key_column_name(i)));
      fields.push_back({.id = stored.id, .name = key_column_name(i), .type = stored.type});
    }
    // DISTINCT would keep only one of 0.0 and -0.0, which are different rows to a table without an identifier.
    const bool may_hold_floats = std::ranges::any_of(
        fields, [](const iceberg::Field& field) { return field.type.is_floating() || field.type.is_nested(); });
    const exec::RowSourcePtr rows =
        run_and_keep(scope_, fmt::format("SELECT {} {} FROM {}", may_hold_floats || seldom_repeat ? "ALL" : "DISTINCT",
                                         join(selected), from));
    scope_.session.bind(keys.relation, rows);
    if (plan_.mode != config::WriteMode::Sync) {
      return keys;
    }
    std::optional<data::Region> region = region_of(rows, columns, fields, std::move(bounds));
    if (!region) {
      return std::nullopt;
    }
    intent_.ownership.regions.push_back(std::move(*region));
    return keys;
  }

  [[nodiscard]] std::optional<data::Region> region_of(const exec::RowSourcePtr& keys, const std::vector<int>& columns,
                                                      const std::vector<iceberg::Field>& fields,
                                                      iceberg::Expression bounds) const {
    // A value that the table cannot hold is in none of its rows.
    const exec::RowSourcePtr stored = data::conformed_rows(keys, fields, "The changed keys", data::Misfits::AreLeftOut);
    std::optional<data::Region> region = engine_.region(stored, columns, intent_.changes->rules());
    if (!region) {
      return std::nullopt;
    }
    std::vector<iceberg::TypeId> types;
    for (const iceberg::Field& field : fields) {
      types.push_back(field.type.id);
    }
    std::vector<iceberg::Expression> terms = {std::move(bounds)};
    for (std::size_t i = 0; const data::ValueRanges& ranges : engine_.ranges(stored, types)) {
      terms.push_back(ranges.covering(fields[i++].id));
    }
    region->bounds = iceberg::Expression::all_of(std::move(terms));
    return region;
  }

  /// Adds those of `rows` within `keys`, leaving out the ones that an earlier pass has given.
  void add_rows(const std::string& rows, const Keys& keys, bool all_are_within) {
    std::string select =
        fmt::format("SELECT result.* FROM {} AS result{}", rows, all_are_within ? "" : keys.join_clause("SEMI"));
    for (const Keys& earlier : earlier_) {
      select += earlier.join_clause("ANTI");
    }
    add_result(scope_, plan_, select, *intent_.changes);
    earlier_.push_back(keys);
  }

  RunScope& scope_;
  const TargetPlan& plan_;
  engine::Engine& engine_;
  Intent intent_;
  std::vector<Keys> earlier_;
};

}  // namespace

std::expected<Intent, std::string> run_scoped(RunScope& scope, const TargetPlan& plan) {
  constexpr const char* kTooMany = "the changed keys do not fit in memory";
  constexpr const char* kOtherColumns = "the processor's columns changed";
  std::vector<SourceCut> cuts;
  std::int64_t expected_rows = scope.options.where ? plan.source_rows() : 0;
  for (const TableUse& use : plan.tables) {
    if (plan.leaves_stale || !use.has_changes()) {
      continue;
    }
    if (const SourceCut cut(plan, use); cut.changes().counts.total() > 0) {
      const bool is_narrow = cut.after_images_suffice() && plan.tables.size() == 1;
      expected_rows += is_narrow ? cut.changes().counts.total() : plan.source_rows();
      cuts.push_back(cut);
    }
  }
  ScopedRun run(scope, plan, expected_rows);
  for (const SourceCut& cut : cuts) {
    try {
      if (!run.add_source_pass(cut)) {
        return std::unexpected(kTooMany);
      }
    } catch (const OtherColumns&) {
      return std::unexpected(kOtherColumns);
    } catch (const Error& error) {
      // Outside K the query sees a source with rows missing, and may fail on a row that the whole query never makes.
      if (error.kind() != ErrorKind::Input || plan.config.processor ||
          (cut.after_images_suffice() && cut.is_row_by_row())) {
        throw;
      }
      return std::unexpected("the query failed on a part of its sources");
    }
  }
  try {
    if (scope.options.where && plan.mode == config::WriteMode::Sync && !run.add_where_pass(*scope.options.where)) {
      return std::unexpected(kTooMany);
    }
  } catch (const OtherColumns&) {
    return std::unexpected(kOtherColumns);
  }
  return run.finish();
}

}  // namespace floeline::pipeline
