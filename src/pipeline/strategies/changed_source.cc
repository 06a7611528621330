#include "pipeline/strategies/changed_source.h"

#include <algorithm>

#include "base/text.h"
#include "data/columns/value_ranges.h"
#include "exec/reshape.h"
#include "config/columns.h"
#include "pipeline/strategies/strategy.h"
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

/// Whether files of the table tend to hold a narrow range of the field.
bool is_clustered_by(const iceberg::TableMetadata& metadata, iceberg::FieldId id) {
  return std::ranges::contains(metadata.spec().fields, id, &iceberg::PartitionField::source_id) ||
         std::ranges::contains(metadata.sort_order().fields, id, &iceberg::SortField::source_id);
}

}  // namespace

std::string key_column_name(std::size_t place) { return fmt::format("floeline_key_{}", place); }

SourceCut::SourceCut(const TargetPlan& plan, const TableUse& use) : plan_(plan), use_(use) {
  choose_columns();
  changes_ = read_changes();
}

data::RowDiff SourceCut::read_changes() const {
  const iceberg::Schema& schema = use_.reader->schema();
  const std::vector<int> read = sql::columns_read(plan_.query, schema);
  std::vector<int> key;
  for (const ScopeColumn& column : columns_) {
    if (const std::optional<int> place = source_column_of(column)) {
      key.push_back(*place);
    }
  }
  if (!after_images_suffice_ || key.size() != columns_.size()) {
    key.clear();
  }
  return use_.reader->changes(use_.since, read.empty() ? all_columns(schema) : read, key);
}

std::optional<int> SourceCut::source_column_of(const ScopeColumn& column) const {
  if (!column.source_column) {
    return std::nullopt;
  }
  return column_index(use_.reader->schema(), *column.source_column, "scope", use_.reader->table().name);
}

/// Every choice gives the same rows. Columns of the target's identifier keep the probe within K; the source's unique
/// columns spare reading the source; columns that it is clustered by let its files be skipped.
void SourceCut::choose_columns() {
  const std::vector<ScopeColumn>& candidates = use_.scope.columns;
  const bool within_identifier = needs_scope_within_identifier(plan_);
  const auto is_identifying = [&](const ScopeColumn& column) {
    return std::ranges::contains(plan_.target.identifier(), target_column_of(plan_, column));
  };
  const auto source_id_of = [&](const ScopeColumn& column) {
    const std::optional<int> place = source_column_of(column);
    return place ? use_.reader->schema().fields[*place].id : -1;
  };
  const std::vector<iceberg::FieldId> unique_by = use_.reader->unique_by(use_.since);
  const auto is_in_scope = [&](iceberg::FieldId id) {
    return std::ranges::any_of(candidates, [&](const ScopeColumn& column) {
      return source_id_of(column) == id && column.granule_seconds == 0 &&
             (!within_identifier || is_identifying(column));
    });
  };
  after_images_suffice_ = !unique_by.empty() && std::ranges::all_of(unique_by, is_in_scope);

  for (const ScopeColumn& column : candidates) {
    const bool helps = after_images_suffice_ ? std::ranges::contains(unique_by, source_id_of(column))
                                             : is_clustered_by(*use_.reader->table().metadata, source_id_of(column));
    if (is_identifying(column) || (helps && !within_identifier)) {
      columns_.push_back(column);
    }
  }
  if (columns_.empty()) {
    columns_ = candidates;
  }
}

std::optional<engine::KeyMatch> SourceCut::key_match() const {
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

void SourceCut::bind(RunScope& scope, const sql::RelationName& keys) const {
  if (after_images_suffice_) {
    scope.session.bind(use_.relation(), without_change_type(changes_.added));
    return;
  }
  const iceberg::Schema& schema = use_.reader->schema();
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
  engine::Engine& engine = *scope.environment.engine;
  const exec::RowSourcePtr rows = use_.reader->whole(
      Expression::all_of({covering(engine, changes_.all(), bounds), plan_.query.filter_on(use_.relation(), schema)}),
      key_match());
  if (scan_is_exact) {
    scope.session.bind(use_.relation(), rows);
    return;
  }
  const sql::RelationName uncut{.qualifier = "floeline", .name = "uncut"};
  scope.session.bind(uncut, rows);
  engine.define(scope.session, use_.relation(),
                fmt::format("SELECT * EXCLUDE ({}) FROM (SELECT *, {} FROM {}) SEMI JOIN {} ON {}", join(names),
                            join(values), uncut.to_sql(), keys.to_sql(), join(matches, " AND ")));
}

/// When each key belongs to one source row and each result row comes from one, the stored rows within K were made from
/// the before images, and hold their values. That finds their partitions, which a random identifier alone would not.
Expression SourceCut::stored_row_bounds(engine::Engine& engine) const {
  // A withheld update leaves a row in the target that is older than its before image, and an adopted one may hold
  // anything.
  if (!after_images_suffice_ || !use_.scope.row_by_row || plan_.config.quarantines() || plan_.previous->is_unchecked) {
    return {};
  }
  // Such changes lie in so many files that few would be skipped.
  if (changes_.has_only_keys_at_hand) {
    return {};
  }
  std::vector<Bound> bounds;
  for (const ScopeColumn& column : use_.scope.columns) {
    const std::optional<int> place = source_column_of(column);
    const iceberg::Field& stored = plan_.target.schema().fields[target_column_of(plan_, column)];
    if (place && column.granule_seconds == 0 && use_.reader->schema().fields[*place].type == stored.type) {
      bounds.push_back({.column = *place, .type = stored.type.id, .field = stored.id, .margin_seconds = 0});
    }
  }
  return covering(engine, changes_.removed, bounds);
}

}  // namespace floeline::pipeline
