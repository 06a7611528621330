#include "pipeline/strategies/given_rows.h"

#include <ranges>
#include <unordered_set>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/conformed_rows.h"
#include "data/columns/row_hashes.h"
#include "data/columns/row_text.h"
#include "data/merge/merge_resolve.h"
#include "exec/batch_ops.h"
#include "exec/reshape.h"
#include "pipeline/plan/arrival_order.h"
#include "pipeline/publish/widened_table.h"

namespace floeline::pipeline {
namespace {

using formats::kTakeColumn;

/// The query's columns and then the input's take, with the inputs bound for it.
std::optional<std::string> query_with_takes(Transformer& transformer, const sources::Input& input) {
  const TargetPlan& plan = transformer.plan();
  sql::Session& session = transformer.session();
  transformer.bind();
  session.bind(input.relation(), transformer.batch_of(input).with_takes);
  return plan.copies_rows ? "FROM " + input.relation().to_sql()
                          : passing_on(session, plan, {{input.relation(), kTakeColumn}});
}

/// The target's columns, and then the take.
exec::RowSourcePtr fit_with_take(const TargetPlan& plan, exec::RowSourcePtr rows) {
  std::vector<int> places = plan.result_columns;
  places.push_back(rows->schema()->num_fields() - 1);
  arrow::FieldVector fields;
  for (const int place : plan.result_columns) {
    fields.push_back(plan.result_schema->field(place));
  }
  fields.push_back(arrow::field(kTakeColumn, arrow::int64()));
  return plan.target.fit_with(exec::rearrange(std::move(rows), arrow::schema(std::move(fields)), std::move(places)),
                              {.name = kTakeColumn, .type = {.id = iceberg::TypeId::Long}});
}

/// For each of the target's columns, the name that it was hashed under in an earlier schema.
std::vector<std::string> hashed_names(const TargetTable& target, int schema_id) {
  const iceberg::TableMetadata& metadata = *target.table().metadata;
  const iceberg::Schema& now = target.schema();
  // Expiry may remove an old schema. Names then stand for themselves.
  const iceberg::Schema& then =
      std::ranges::contains(metadata.schemas, schema_id, &iceberg::Schema::id) ? metadata.schema(schema_id) : now;
  for (const iceberg::Field& field : then.fields) {
    if (now.find(field.id) == nullptr && now.find(field.name) == nullptr) {
      throw Error(ErrorKind::Config, "{} has lost the column {}, so the rows that a file gave cannot be found again",
                  target.name(), printable(field.name))
          .with_hint("Use on_rewrite: append, or drop the table and run the pipeline.");
    }
  }
  std::vector<std::string> names;
  for (const iceberg::Field& field : now.fields) {
    const iceberg::Field* same = then.find(field.id);
    const bool is_made = sources::is_made_by({.keeps_versions = target.config().write == "history"}, field.name);
    names.push_back(is_made || (same == nullptr && field.initial_default) ? ""
                    : same != nullptr                                     ? same->name
                                                                          : field.name);
  }
  return names;
}

/// One stored row for each of the hashes. Equal rows have equal hashes, so it does not matter which.
exec::RowSourcePtr rows_with_hashes(Transformer& transformer, const sources::Takes& takes, int schema_id,
                                    const exec::RowSourcePtr& lists) {
  const TargetTable& target = transformer.plan().target;
  sql::Session& session = transformer.session();
  const sql::RelationName stored{.qualifier = "floeline", .name = "stored"};
  const sql::RelationName given{.qualifier = "floeline", .name = "given"};
  const sql::RelationName standing{.qualifier = "floeline", .name = "standing"};
  session.bind(stored,
               data::with_row_hashes(stored_rows(transformer.engine(), target), hashed_names(target, schema_id)));
  session.bind(given, lists);
  const auto hashes_in = [](const sql::RelationName& relation) {
    return fmt::format("(SELECT unnest({}) AS {} FROM {})", data::kRowHashesColumn, data::kRowHashColumn,
                       relation.to_sql());
  };
  std::string hashes = hashes_in(given);
  if (transformer.plan().mode->traits.replaces_rows) {
    // An upsert stores once what several files give.
    session.bind(standing, takes.standing_hashes(transformer.engine()));
    hashes = fmt::format("(FROM {} EXCEPT FROM {})", hashes, hashes_in(standing));
  }
  const exec::RowSourcePtr found = transformer.keep(fmt::format(
      "SELECT stored.* EXCLUDE ({0}, {1}) FROM {2} AS stored "
      "JOIN (SELECT {0}, count(*) AS _floeline_copies FROM {3} GROUP BY ALL) AS given USING ({0}) WHERE {4} "
      "QUALIFY CASE WHEN min({1}) OVER (PARTITION BY {0}) = max({1}) OVER (PARTITION BY {0}) "
      "THEN row_number() OVER (PARTITION BY {0}) <= _floeline_copies "
      "ELSE error('Two different rows have one hash, so there is no telling which a file gave. Use --full.') END",
      data::kRowHashColumn, data::kRowCheckColumn, stored.to_sql(), hashes,
      transformer.plan().mode->traits.keeps_versions ? "valid_to IS NULL" : "true"));
  const config::Target& config = transformer.plan().config();
  if (!transformer.plan().mode->traits.replaces_rows && !config.quarantines()) {
    if (const std::int64_t missing =
            transformer.engine().tally(session, "FROM " + hashes).rows - found->estimated_rows();
        missing > 0) {
      transformer.run_context().events().warn("{} to be replaced in {} had been changed or deleted by someone else",
                                              format_count(missing, "row"), target.name());
    }
  }
  return found;
}

}  // namespace

void remember_given_rows(Transformer& transformer, std::int64_t count) {
  const TargetPlan& plan = transformer.plan();
  const int take_column = static_cast<int>(plan.target.schema().fields.size());
  for (const sources::Input* input : plan.batch_inputs()) {
    sources::Takes* takes = input->takes();
    if (takes != nullptr) {
      takes->count_given_rows(count);
    }
    // The query is run again here, and must give the same rows.
    if (takes == nullptr || takes->to_hash().empty() || plan.query().volatility()) {
      continue;
    }
    exec::RowSourcePtr rows = transformer.batch_of(*input).with_takes;
    if (!plan.config().is_copy()) {
      const std::optional<std::string> select = query_with_takes(transformer, *input);
      if (!select) {
        continue;
      }
      rows = transformer.engine().query(transformer.session(), *select, std::nullopt);
    }
    rows = data::rows_within(fit_with_take(plan, std::move(rows)), {{take_column, takes->to_hash()}});
    takes->remember_hashes(
        transformer.engine().keep("Hashing rows", data::row_hashes_by(rows, plan.target.schema().names(), take_column)),
        plan.target.schema().id);
  }
}

exec::RowSourcePtr find_withdrawn_rows(Transformer& transformer) {
  const TargetPlan& plan = transformer.plan();
  std::vector<exec::RowSourcePtr> found;
  for (const sources::Input* input : plan.batch_inputs()) {
    if (input->takes() == nullptr) {
      continue;
    }
    // Takes that were hashed in different schemas mostly have the same names, and are then found in one pass.
    std::map<std::vector<std::string>, std::pair<int, std::vector<exec::RowSourcePtr>>> by_names;
    for (const auto& [schema_id, lists] : input->takes()->hashes_to_remove(transformer.engine())) {
      auto& [id, all] = by_names[hashed_names(plan.target, schema_id)];
      id = schema_id;
      all.push_back(lists);
    }
    for (const auto& [schema_id, lists] : std::views::values(by_names)) {
      std::vector<iceberg::Field> fields = plan.target.fields_of_part(0);
      std::ranges::for_each(fields, [](iceberg::Field& field) { field.required = false; });
      found.push_back(data::conformed_rows(
          rows_with_hashes(transformer, *input->takes(), schema_id, exec::concatenate(lists.front()->schema(), lists)),
          fields, "The rows to replace"));
    }
  }
  return found.empty() ? nullptr
                       : data::all_as(data::ChangeType::Delete, exec::concatenate(found.front()->schema(), found));
}

data::MergeRules rules_for_withdrawal(const TargetPlan& plan, data::MergeRules rules) {
  if (rules.identifier.empty()) {
    return {.compared = config::all_columns(plan.target.schema()), .is_difference = true};
  }
  rules.deletes_lack_sequence = rules.sequence.has_value();
  rules.deletes_yield = rules.history || (!rules.sequence && !rules.later_wins);
  return rules;
}

exec::Batch without_withdrawn_rows(RunContext& run_context, const TargetPlan& plan, const exec::Batch& rows) {
  std::set<std::int32_t> withdrawn;
  for (const sources::Input* input : plan.batch_inputs()) {
    if (input->takes() == nullptr) {
      continue;
    }
    for (const auto& [schema_id, lists] : input->takes()->hashes_to_remove(run_context.engine().local())) {
      std::unordered_multimap<std::uint64_t, std::int32_t> by_hash;
      for (std::int32_t row = 0;
           const Fingerprint& hash : data::row_hashes(rows, hashed_names(plan.target, schema_id))) {
        by_hash.emplace(hash.low, row++);
      }
      exec::for_each_batch(*lists, [&](const exec::Batch& batch) {
        const exec::Array hashes = static_cast<const arrow::ListArray&>(*batch->column(0)).Flatten().ValueOrDie();
        for (const std::int64_t hash : exec::int64_values(hashes)) {
          if (const auto row = by_hash.extract(static_cast<std::uint64_t>(hash))) {
            withdrawn.insert(row.mapped());
          }
        }
      });
    }
  }
  return exec::drop(rows, std::vector(std::from_range, withdrawn));
}

std::function<void()> check_of_each_take(Transformer& transformer) {
  const TargetPlan& plan = transformer.plan();
  const sources::Input* input = sole_arriving_input(plan);
  if (!plan.mode->traits.applies_changes || plan.target.sequence() || plan.config().patches || input == nullptr ||
      input->takes() == nullptr || input->takes()->count() < 2 ||
      (!plan.copies_rows && !query_with_takes(transformer, *input))) {
    return nullptr;
  }
  return [&transformer, &plan, input] {
    std::vector<std::string> key;
    for (const int column : plan.target.identifier()) {
      key.push_back(sql::quote_identifier(plan.target.schema().fields[column].name));
    }
    const bool has_images = plan.result_schema->GetFieldIndex(data::kChangeTypeColumn) >= 0;
    plan.bad_rows().close();
    const engine::Tally twice = transformer.engine().tally(
        transformer.session(),
        fmt::format("SELECT {0} FROM ({1}) WHERE {2} GROUP BY {3}, {0} HAVING count(*) > 1", join(key),
                    query_with_takes(transformer, *input).value(),
                    has_images ? fmt::format("{} IS DISTINCT FROM 'UPDATE_BEFORE'", data::kChangeTypeColumn) : "true",
                    kTakeColumn));
    transformer.engine().collect_bad_rows(plan.bad_rows());
    if (twice.rows > 0) {
      throw data::duplicates_error(twice.rows, data::format_table(*twice.sample, "  "));
    }
  };
}

}  // namespace floeline::pipeline
