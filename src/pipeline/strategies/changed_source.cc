#include "pipeline/strategies/changed_source.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/text.h"
#include "config/columns.h"
#include "data/columns/value_ranges.h"
#include "exec/reshape.h"
#include "sql/analysis/columns_read.h"

namespace floeline::pipeline {
namespace {

using iceberg::Expression;
using iceberg::TypeId;
using sql::ScopeColumn;

/// A column of some rows, and the field that is to be filtered by its values.
struct Bound {
  int column;
  TypeId type;
  iceberg::FieldId field;
  std::int64_t margin_seconds;
};

Expression covering(engine::Engine& engine, const exec::RowSourcePtr& rows, std::span<const Bound> bounds) {
  std::vector<int> columns;
  std::vector<TypeId> types;
  for (const Bound& bound : bounds) {
    columns.push_back(bound.column);
    types.push_back(bound.type);
  }
  const std::vector<data::ValueRanges> ranges = engine.ranges(exec::select_columns(rows, columns), types);
  std::vector<Expression> terms;
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    terms.push_back(ranges[i].covering(bounds[i].field, bounds[i].margin_seconds));
  }
  return Expression::all_of(std::move(terms));
}

}  // namespace

std::string key_column_name(std::size_t place) { return fmt::format("floeline_key_{}", place); }

int target_column_of(const TargetPlan& plan, const sql::ScopeColumn& column) {
  return config::column_index(plan.target.schema(), plan.result_schema->field(column.result_column)->name(), "scope",
                              plan.target.name());
}

bool needs_scope_within_identifier(const TargetPlan& plan) {
  return plan.target.sequence() || plan.latest_wins ||
         (plan.config().quarantines() && !plan.target.identifier().empty());
}

ChangedSource::ChangedSource(const TargetPlan& plan, const sources::VersionedInput& input, const sql::Scope& scope)
    : plan_(plan), input_(input), scope_(scope) {
  choose_columns();
  changes_ = read_changes();
}

data::RowDiff ChangedSource::read_changes() const {
  const iceberg::Schema& schema = input_.schema();
  const std::vector<int> read = sql::columns_read(plan_.query(), schema);
  std::vector<int> key;
  for (const ScopeColumn& column : columns_) {
    if (const std::optional<int> place = source_column_of(column)) {
      key.push_back(*place);
    }
  }
  if (!after_images_suffice_ || key.size() != columns_.size()) {
    key.clear();
  }
  return input_.changes(read.empty() ? config::all_columns(schema) : read, key);
}

std::optional<int> ChangedSource::source_column_of(const ScopeColumn& column) const {
  if (!column.source_column) {
    return std::nullopt;
  }
  return config::column_index(input_.schema(), *column.source_column, "scope", input_.source().address());
}

/// Every choice gives the same rows. Columns of the target's identifier keep the probe to the affected keys; the
/// source's unique columns spare reading the source; columns that it is clustered by let its files be skipped.
void ChangedSource::choose_columns() {
  const std::vector<ScopeColumn>& candidates = scope_.columns;
  const bool within_identifier = needs_scope_within_identifier(plan_);
  const auto is_identifying = [&](const ScopeColumn& column) {
    return std::ranges::contains(plan_.target.identifier(), target_column_of(plan_, column));
  };
  const auto source_id_of = [&](const ScopeColumn& column) {
    const std::optional<int> place = source_column_of(column);
    return place ? input_.schema().fields[*place].id : -1;
  };
  const std::vector<iceberg::FieldId> unique_by = input_.unique_by();
  const auto is_in_scope = [&](iceberg::FieldId id) {
    return std::ranges::any_of(candidates, [&](const ScopeColumn& column) {
      return source_id_of(column) == id && column.granule_seconds == 0 &&
             (!within_identifier || is_identifying(column));
    });
  };
  after_images_suffice_ = !unique_by.empty() && std::ranges::all_of(unique_by, is_in_scope);

  for (const ScopeColumn& column : candidates) {
    const bool helps = after_images_suffice_ ? std::ranges::contains(unique_by, source_id_of(column))
                                             : input_.is_clustered_by(source_id_of(column));
    if (is_identifying(column) || (helps && !within_identifier)) {
      columns_.push_back(column);
    }
  }
  if (columns_.empty()) {
    columns_ = candidates;
  }
}

std::optional<engine::KeyMatch> ChangedSource::key_match() const {
  std::vector<int> columns;
  for (const ScopeColumn& column : columns_) {
    if (const auto place = source_column_of(column);
        place && column.granule_seconds == 0 && !std::ranges::contains(columns, *place)) {
      columns.push_back(*place);
    }
  }
  if (columns.empty()) {
    return std::nullopt;
  }
  return engine::KeyMatch{.keys = exec::select_columns(changes_.all(), columns), .columns = columns};
}

void ChangedSource::bind(RunContext& run_context, const sql::RelationName& keys) const {
  if (after_images_suffice_) {
    run_context.session().bind(input_.relation(), sources::without_change_type(changes_.added));
    return;
  }
  const iceberg::Schema& schema = input_.schema();
  std::vector<Bound> bounds;
  std::vector<std::string> values;
  std::vector<std::string> names;
  std::vector<std::string> matches;
  bool scan_is_exact = true;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const std::optional<int> place = source_column_of(columns_[i]);
    if (place) {
      const iceberg::Field& field = schema.fields[*place];
      bounds.push_back(
          {.column = *place, .type = field.type.id, .field = field.id, .margin_seconds = columns_[i].granule_seconds});
    }
    scan_is_exact &= place && columns_[i].granule_seconds == 0;
    names.push_back(fmt::format("floeline_value_{}", i));
    values.push_back(fmt::format("{} AS {}", columns_[i].expression, names.back()));
    matches.push_back(fmt::format("{} IS NOT DISTINCT FROM {}", names.back(), key_column_name(i)));
  }
  engine::Engine& engine = run_context.engine();
  const exec::RowSourcePtr rows =
      plan_.rows_of(input_,
                    Expression::all_of(
                        {covering(engine, changes_.all(), bounds), plan_.query().filter_on(input_.relation(), schema)}),
                    key_match());
  if (scan_is_exact) {
    run_context.session().bind(input_.relation(), rows);
    return;
  }
  const sql::RelationName whole_source{.qualifier = "floeline", .name = "whole_source"};
  run_context.session().bind(whole_source, rows);
  engine.define(run_context.session(), input_.relation(),
                fmt::format("SELECT * EXCLUDE ({}) FROM (SELECT *, {} FROM {}) SEMI JOIN {} ON {}", join(names),
                            join(values), whole_source.to_sql(), keys.to_sql(), join(matches, " AND ")));
}

/// When each key belongs to one source row and each result row comes from one, the stored rows with the affected keys
/// were made from the before images, and hold their values. That finds their partitions, which a random identifier
/// alone would not.
Expression ChangedSource::stored_row_bounds(engine::Engine& engine) const {
  // A withheld update leaves a row in the target that is older than its before image, and an adopted one may hold
  // anything.
  if (!after_images_suffice_ || !scope_.row_by_row || plan_.config().quarantines() || plan_.previous->is_unchecked) {
    return {};
  }
  // Such changes lie in so many files that few would be skipped.
  if (changes_.has_only_keys_at_hand) {
    return {};
  }
  std::vector<Bound> bounds;
  for (const ScopeColumn& column : scope_.columns) {
    const std::optional<int> place = source_column_of(column);
    const iceberg::Field& stored = plan_.target.schema().fields[target_column_of(plan_, column)];
    if (place && column.granule_seconds == 0 && input_.schema().fields[*place].type == stored.type) {
      bounds.push_back({.column = *place, .type = stored.type.id, .field = stored.id, .margin_seconds = 0});
    }
  }
  return covering(engine, changes_.removed, bounds);
}

}  // namespace floeline::pipeline
