#include "env/diff.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "catalog/env_catalog.h"
#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "data/columns/conformed_rows.h"
#include "data/columns/row_text.h"
#include "engine/engine.h"
#include "engine/row_audit.h"
#include "env/borrowing.h"
#include "env/names.h"
#include "exec/batch_ops.h"

namespace floeline::env {
namespace {

class Comparison {
 public:
  Comparison(engine::Engine& engine, iceberg::Table original, iceberg::Table own)
      : engine_(engine), original_(std::move(original)), own_(std::move(own)) {}

  void compare_columns(TableDiff& diff) {
    const iceberg::Schema& before = original_.metadata->schema();
    const iceberg::Schema& after = own_.metadata->schema();
    const auto phrase = [](const iceberg::Field& field) { return field.name + " " + iceberg::to_string(field.type); };
    for (const iceberg::Field& field : after.fields) {
      const iceberg::Field* old = before.find_ignoring_case(field.name);
      const bool is_retyped = old != nullptr && iceberg::to_string(old->type) != iceberg::to_string(field.type);
      if (old == nullptr) {
        diff.added_columns.push_back(phrase(field));
      } else if (is_retyped) {
        diff.retyped_columns.push_back(fmt::format("{} -> {}", phrase(*old), iceberg::to_string(field.type)));
      }
      if (old != nullptr && (!is_retyped || values_fit(*old, field))) {
        old_columns_.fields.push_back(*old);
        new_columns_.fields.push_back(field);
      }
    }
    for (const iceberg::Field& field : before.fields) {
      if (after.find_ignoring_case(field.name) == nullptr) {
        diff.removed_columns.push_back(phrase(field));
      }
    }
  }

  data::RowDiff compare_rows() {
    std::vector<std::string> names = config::declared_identifier(own_.metadata->schema());
    if (!std::ranges::all_of(names, [&](const std::string& name) { return new_columns_.find(name) != nullptr; })) {
      names.clear();
    }
    const std::vector<int> identifier = config::identifier_columns(new_columns_, names, own_.name);
    const iceberg::Snapshot* head = original_.metadata->head();
    // The files that both still have need not be read.
    if (head != nullptr && own_.metadata->snapshots.contains(head->id) && old_columns_ == new_columns_) {
      return engine_.net_changes(own_, own_.metadata->snapshot(head->id), own_.metadata->head(), new_columns_,
                                 identifier, {});
    }
    return engine_.diff(
        engine_.keep("Reading rows", old_rows(old_columns_, new_columns_)),
        engine_.keep("Reading rows", engine_.scan(own_, own_.metadata->head(), new_columns_, {}, std::nullopt)),
        identifier);
  }

  [[nodiscard]] bool has_common_columns() const { return !new_columns_.fields.empty(); }

 private:
  exec::RowSourcePtr old_rows(const iceberg::Schema& stored, iceberg::Schema wanted) {
    std::ranges::for_each(wanted.fields, [](iceberg::Field& field) { field.required = false; });
    return data::conformed_rows(engine_.scan(original_, original_.metadata->head(), stored, {}, std::nullopt),
                                wanted.fields, original_.name);
  }

  bool values_fit(const iceberg::Field& old, const iceberg::Field& now) {
    std::vector<Error> misfits;
    return note_failure(misfits, [&] {
      exec::for_each_batch(*old_rows({.fields = {old}}, {.fields = {now}}), [](const exec::Batch&) {});
    });
  }

  engine::Engine& engine_;
  iceberg::Table original_;
  iceberg::Table own_;
  /// Those that can be compared, as each has them.
  iceberg::Schema old_columns_;
  iceberg::Schema new_columns_;
};

std::int64_t count_rows(engine::Engine& engine, const iceberg::Table& table) {
  std::int64_t rows = 0;
  const iceberg::Schema first{.fields = {table.metadata->schema().fields.front()}};
  exec::for_each_batch(*engine.scan(table, table.metadata->head(), first, {}, std::nullopt),
                       [&](const exec::Batch& batch) { rows += batch->num_rows(); });
  return rows;
}

TableDiff diff_of(const pipeline::Environment& environment, const config::TableRef& name, const iceberg::Table& own) {
  engine::Engine& engine = *environment.engine;
  TableDiff diff{.table = name.to_string(), .env_table = in_env(environment.catalogs, name).to_string()};
  const std::optional<iceberg::Table> original = environment.catalogs.of(name).find(name.name);
  diff.is_new = !original;
  iceberg::Table none = own;
  none.metadata = std::make_shared<iceberg::TableMetadata>(iceberg::TableMetadata{.schemas = {{}}});
  Comparison comparison(engine, original.value_or(none), own);
  comparison.compare_columns(diff);
  if (!comparison.has_common_columns()) {
    diff.rows.inserted = count_rows(engine, own);
    diff.rows.deleted = original ? count_rows(engine, *original) : 0;
    return diff;
  }
  const data::RowDiff rows = comparison.compare_rows();
  diff.rows = rows.counts;
  if (diff.rows.total() > 0) {
    diff.sample = data::format_table(*exec::concatenate({exec::head(*rows.removed, engine::kSampleRows),
                                                         exec::head(*rows.added, engine::kSampleRows)}),
                                     "  ");
  }
  return diff;
}

}  // namespace

std::vector<TableDiff> diff(const pipeline::Environment& environment, const config::Pipeline& pipeline) {
  std::vector<TableDiff> diffs;
  for (const config::Target& target : pipeline.targets) {
    const config::TableRef name = in_production(environment.catalogs, target.table);
    if (table_to_read(environment.catalogs, name).name != name.name) {
      diffs.push_back(diff_of(environment, name, environment.catalogs.of(name).load(target.table.name)));
    }
  }
  return diffs;
}

}  // namespace floeline::env
