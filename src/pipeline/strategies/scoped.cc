#include "pipeline/strategies/scoped.h"

#include <algorithm>

#include "base/text.h"
#include "commit/snapshot_summary.h"
#include "data/columns/conformed_rows.h"
#include "deltas/costs.h"
#include "deltas/read_limit.h"
#include "pipeline/strategies/changed_source.h"
#include "pipeline/strategies/closing.h"
#include "pipeline/strategies/processing.h"
#include "sql/analysis/columns_read.h"

namespace floeline::pipeline {
namespace {

using sql::quote_identifier;

sql::RelationName internal(std::string name) { return {.qualifier = "floeline", .name = std::move(name)}; }

/// One pass's affected keys, bound in the session, and the result columns that its columns stand for.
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

class Passes {
 public:
  Passes(Transformer& transformer, std::int64_t expected_rows)
      : transformer_(transformer),
        session_(transformer.session()),
        plan_(transformer.plan()),
        engine_(transformer.engine()),
        intent_{.changes = transformer.new_changes(plan_.merge_rules(), expected_rows)} {}

  /// False if the affected keys do not fit in memory.
  bool add_source_pass(const ChangedSource& source) {
    const sql::RelationName images = internal("images");
    const data::RowDiff& changes = source.changes();
    session_.bind(images, sources::without_change_type(changes.added_hold_every_key ? changes.added : changes.all()));
    std::vector<std::string> expressions;
    std::vector<int> columns;
    for (const sql::ScopeColumn& column : source.columns()) {
      expressions.push_back(column.expression);
      columns.push_back(target_column_of(plan_, column));
    }
    const std::optional<Keys> keys = collect_keys(expressions, images.to_sql(), columns,
                                                  source.stored_row_bounds(engine_), source.after_images_suffice());
    if (!keys) {
      return false;
    }
    // Every pass sees the other sources whole, at their new snapshots.
    transformer_.bind();
    source.bind(transformer_.run_context(), keys->relation);
    bind_processor_result(transformer_);
    add_rows(fmt::format("({})", plan_.select()), *keys, source.after_images_suffice() && source.is_row_by_row());
    return true;
  }

  /// The affected keys are the identifiers of the rows that pass, as stored or as they should be: a row may move in or
  /// out.
  bool add_where_pass(const std::string& predicate) {
    const iceberg::Schema& schema = plan_.target.schema();
    const auto passing = [&](std::string_view rows) {
      try {
        return sql::Query(session_, fmt::format("SELECT * FROM {} WHERE ({}\n)", rows, predicate));
      } catch (const Error& error) {
        throw error.at("--where");
      }
    };
    const sql::Query wanted = passing(fmt::format("({})", plan_.select()));
    transformer_.bind(wanted);
    bind_processor_result(transformer_);
    const sql::RelationName produced = internal("produced");
    session_.bind(produced, transformer_.keep(wanted.text()));
    const sql::RelationName stored = internal("stored");
    const sql::Query present = passing(stored.to_sql());
    session_.bind(stored, engine_.scan(plan_.target.table(), plan_.target.head(), schema,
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
    if (!plan_.target.identifier().empty() && (plan_.target.sequence() || engine_.tally(session_, departed).rows > 0)) {
      transformer_.bind();
      add_rows(fmt::format("({})", plan_.select()), *keys, false);
    } else {
      add_rows(produced.to_sql(), *keys, true);
    }
    return true;
  }

  Intent finish() { return std::move(intent_); }

 private:
  /// Binds the values of `expressions`, and for a target that equals its query takes ownership of the stored rows that
  /// have them in `columns`.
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
    const exec::RowSourcePtr rows = transformer_.keep(fmt::format(
        "SELECT {} {} FROM {}", may_hold_floats || seldom_repeat ? "ALL" : "DISTINCT", join(selected), from));
    session_.bind(keys.relation, rows);
    if (!plan_.mode->traits.owns_table && !plan_.mode->traits.keeps_versions) {
      return keys;
    }
    // A value that the table cannot hold is in none of its rows.
    const exec::RowSourcePtr stored = data::conformed_rows(rows, fields, "The changed keys", data::Misfits::AreLeftOut);
    if (plan_.mode->traits.keeps_versions) {
      close_versions(transformer_, *intent_.changes, keys.join_clause("SEMI"),
                     covering(engine_, plan_.target, stored, columns), engine::KeyMatch{stored, columns});
      return keys;
    }
    std::optional<data::Region> region = region_of(engine_, plan_.target, stored, columns, intent_.changes->rules());
    if (!region) {
      return std::nullopt;
    }
    region->bounds = iceberg::Expression::all_of({std::move(bounds), std::move(region->bounds)});
    intent_.ownership.regions.push_back(std::move(*region));
    return keys;
  }

  /// Adds those of `rows` within `keys`, leaving out the ones that an earlier pass has given.
  void add_rows(const std::string& rows, const Keys& keys, bool all_are_within) {
    std::string select =
        fmt::format("SELECT result.* FROM {} AS result{}", rows, all_are_within ? "" : keys.join_clause("SEMI"));
    for (const Keys& earlier : earlier_) {
      select += earlier.join_clause("ANTI");
    }
    transformer_.add_result(select, *intent_.changes);
    earlier_.push_back(keys);
  }

  Transformer& transformer_;
  sql::Session& session_;
  const TargetPlan& plan_;
  engine::Engine& engine_;
  Intent intent_;
  std::vector<Keys> earlier_;
};

struct ScopedInput {
  const sources::VersionedInput* input = nullptr;
  sql::Scope scope;
};

/// A pass may read its source's rows again, so changes that lie all over it would cost nearly two recomputes. This
/// reads them, for the source to keep, or says why it has given up.
std::optional<std::string> read_changes_unless_scattered(Transformer& transformer, const ScopedInput& changed) {
  const TargetPlan& plan = transformer.plan();
  const sources::VersionedInput& input = *changed.input;
  if (!plan.mode->traits.owns_table || plan.config().processor || changed.scope.row_by_row ||
      plan.versioned_inputs().size() != 1 || transformer.run_context().options.where) {
    return std::nullopt;
  }
  const sources::SourceSize size = input.size(plan.query().filter_on(input.relation(), input.schema()),
                                              sql::columns_read(plan.query(), input.schema()));
  const std::int64_t of_source = std::ranges::fold_left(size.column_bytes, std::int64_t{0}, std::plus());
  const std::int64_t of_recompute =
      of_source + commit::count_in_summary(plan.target.head(), "total-files-size").value_or(0);
  deltas::ReadLimit limit(transformer.run_context().events());
  limit.set(deltas::allowance_for_changes(of_recompute));
  try {
    const ChangedSource source(plan, input, changed.scope);
    return std::nullopt;
  } catch (const Error& error) {
    if (!limit.has_caused(error)) {
      throw;
    }
    return deltas::why_given_up(of_recompute);
  }
}

class ByScope final : public Strategy {
 public:
  explicit ByScope(std::vector<ScopedInput> changed) : Strategy("scope"), changed_(std::move(changed)) {}

  std::expected<Intent, std::string> changes(Transformer& transformer) const override try {
    constexpr const char* kTooMany = "the changed keys do not fit in memory";
    const TargetPlan& plan = transformer.plan();
    const std::optional<std::string>& predicate = transformer.run_context().options.where;
    std::vector<ChangedSource> sources;
    std::int64_t expected_rows = predicate ? transformer.source_rows() : 0;
    if (const auto reason = changed_.empty() ? std::nullopt : read_changes_unless_scattered(transformer, changed_[0])) {
      return std::unexpected(*reason);
    }
    for (const auto& [input, scope] : changed_) {
      if (const ChangedSource source(plan, *input, scope); source.changes().counts.total() > 0) {
        const bool is_narrow = source.after_images_suffice() && plan.versioned_inputs().size() == 1;
        expected_rows += is_narrow ? source.changes().counts.total() : transformer.source_rows();
        sources.push_back(source);
      }
    }
    Passes passes(transformer, expected_rows);
    for (const ChangedSource& source : sources) {
      try {
        if (!passes.add_source_pass(source)) {
          return std::unexpected(kTooMany);
        }
      } catch (const Error& error) {
        // The query sees a source with rows missing, and may fail on a row that the whole query never makes.
        if (error.kind() != ErrorKind::Input || plan.config().processor ||
            (source.after_images_suffice() && source.is_row_by_row())) {
          throw;
        }
        return std::unexpected("the query failed on a part of its sources");
      }
    }
    if (predicate && plan.mode->traits.owns_table && !passes.add_where_pass(*predicate)) {
      return std::unexpected(kTooMany);
    }
    return passes.finish();
  } catch (const OtherColumns&) {
    return std::unexpected("the processor's columns changed");
  }

 private:
  std::vector<ScopedInput> changed_;
};

}  // namespace

OrObstacle<StrategyPtr> by_scope(RunContext& run_context, const TargetPlan& plan) {
  std::vector<ScopedInput> changed;
  for (const sources::VersionedInput* input : plan.versioned_inputs()) {
    if (!input->has_changes()) {
      continue;
    }
    OrObstacle<sql::Scope> found = plan.mode->find_scope(run_context, plan, *input);
    if (!found) {
      return std::unexpected(found.error());
    }
    changed.push_back({input, std::move(*found)});
  }
  return std::make_shared<ByScope>(std::move(changed));
}

StrategyPtr by_predicate_alone() { return std::make_shared<ByScope>(std::vector<ScopedInput>{}); }

}  // namespace floeline::pipeline
