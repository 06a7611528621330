#include "lifecycle/erasure/tracing.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "exec/arrow_status.h"
#include "exec/reshape.h"
#include "pipeline/strategies/processing.h"
#include "pipeline/table/history_columns.h"
#include "sql/analysis/columns_read.h"
#include "sql/analysis/scope.h"

namespace floeline::lifecycle {
namespace {

void add_constants(const iceberg::Expression& filter, std::vector<iceberg::Value>& values) {
  if (filter.op == iceberg::Expression::Op::Eq) {
    values.push_back(filter.value);
  } else if (filter.op == iceberg::Expression::Op::In) {
    values.append_range(*filter.values);
  }
  std::ranges::for_each(filter.children, [&](const iceberg::Expression& child) { add_constants(child, values); });
}

}  // namespace

std::vector<std::string> key_of(const iceberg::TableMetadata& metadata) {
  std::vector<std::string> names = config::declared_identifier(metadata.schema());
  if (metadata.properties.contains(pipeline::kHistoryProperty)) {
    std::erase(names, sources::kValidFromColumn);
  }
  return names;
}

std::optional<Match> match_of(const Context& context, sql::Session& session, std::vector<std::string> columns,
                              std::span<const exec::RowSourcePtr> rows, const exec::RowSourcePtr& except) {
  if (columns.empty() || rows.empty()) {
    return std::nullopt;
  }
  std::vector<std::string> selects;
  const auto select_from = [&](const exec::RowSourcePtr& some) {
    const sql::RelationName name{.name = fmt::format("floeline_rows_{}", selects.size())};
    session.bind(name, some);
    return fmt::format("SELECT {} FROM {}", column_list(columns), name.to_sql());
  };
  for (const exec::RowSourcePtr& some : rows) {
    selects.push_back(select_from(some));
  }
  const std::string all = fmt::format("SELECT DISTINCT * FROM ({})", join(selects, " UNION ALL "));
  const exec::RowSourcePtr values =
      keep_result(context, session, except ? fmt::format("{} EXCEPT {}", all, select_from(except)) : all);
  return values->estimated_rows() == 0 ? std::nullopt
                                       : std::optional(Match{.columns = std::move(columns), .values = values});
}

std::optional<Match> match_of_predicate(const Context& context, sql::Session& session, const iceberg::Schema& schema,
                                        const std::string& predicate, const exec::RowSourcePtr& passing) try {
  const sql::RelationName relation{.name = "erased"};
  const auto select = [&](std::string_view list) {
    return fmt::format("SELECT {} FROM {} WHERE ({}\n)", list, relation.name, predicate);
  };
  const sql::Query query(session, select("1"));
  if (query.relations().size() > 1 || query.volatility()) {
    throw Error(ErrorKind::Config, "It must give the same rows each time, from the table's own columns")
        .with_hint("List the values with IN.");
  }
  session.bind(relation, passing);
  session.describe(query.text());
  std::vector<iceberg::Field> fields;
  for (const int column : sql::columns_read(query, schema)) {
    fields.push_back(schema.fields[column]);
  }
  std::vector rows = {passing};
  // They may be in no row of this table any more, and still in those beside it or after it.
  if (std::vector<iceberg::Value> constants; fields.size() == 1 && !fields.front().type.is_nested()) {
    add_constants(query.filter_on(relation, schema), constants);
    const exec::SchemaPtr column = data::to_arrow(fields);
    session.bind(relation,
                 exec::rows_of(column, {arrow::RecordBatch::Make(column, std::ssize(constants),
                                                                 {data::array_of(fields.front().type, constants)})}));
    rows.push_back(keep_result(context, session, select("*")));
  }
  return match_of(context, session, iceberg::Schema{.fields = fields}.names(), rows);
} catch (const Error& error) {
  throw error.kind() == ErrorKind::Config ? error.at("--where") : error;
}

std::vector<Match> split_by_survivors(const Context& context, sql::Session& session, const Match& match,
                                      const exec::RowSourcePtr& surviving) {
  const exec::RowSourcePtr values =
      exec::rearrange(match.values, exec::unwrap(match.values->schema()->WithNames(match.columns)),
                      exec::leading_columns(match.columns.size()));
  const std::optional<Match> gone =
      match.takes_live_rows ? match_of(context, session, match.columns, {&values, 1}, surviving) : std::nullopt;
  const std::optional<Match> staying =
      match_of(context, session, match.columns, {&values, 1}, gone ? gone->values : nullptr);
  std::vector<Match> parts;
  for (const auto& [part, takes_live_rows] : {std::pair{&gone, true}, {&staying, false}}) {
    if (*part) {
      parts.push_back({.columns = match.columns,
                       .values = (*part)->values,
                       .takes_live_rows = takes_live_rows,
                       .covers = match.covers,
                       .is_key = match.is_key});
    }
  }
  return parts;
}

std::vector<Match> PassedColumns::carry(std::span<const Match> matches) const {
  std::vector<Match> carried;
  for (Match match : matches) {
    if (std::ranges::all_of(match.columns, [&](const std::string& name) { return names.contains(to_lower(name)); })) {
      std::ranges::transform(match.columns, match.columns.begin(),
                             [&](const std::string& name) { return names.at(to_lower(name)); });
      match.covers &= are_scope;
      carried.push_back(std::move(match));
    }
  }
  return carried;
}

PassedColumns PassedColumns::reversed() const {
  PassedColumns back{.are_scope = are_scope};
  for (const auto& [from, to] : names) {
    back.names[to_lower(to)] = from;
  }
  return back;
}

std::optional<Match> match_of_whole_rows(const Context& context, sql::Session& session, const iceberg::Table& source,
                                         const RowSearch& erased, const PassedColumns& passed) {
  const std::vector<std::string> key = key_of(*source.metadata);
  session.bind({.name = "floeline_found"}, erased.found_rows());
  session.bind({.name = "floeline_surviving"}, erased.surviving_rows());
  const exec::RowSourcePtr gone = keep_result(
      context, session,
      key.empty() ? "FROM floeline_found EXCEPT FROM floeline_surviving"
                  : fmt::format("FROM floeline_found ANTI JOIN floeline_surviving USING ({})", column_list(key)));
  if (gone->estimated_rows() == 0) {
    return std::nullopt;
  }
  std::vector<std::string> columns;
  for (const iceberg::Field& field : source.metadata->schema().fields) {
    if (passed.names.contains(to_lower(field.name)) && !field.type.is_nested()) {
      columns.push_back(field.name);
    }
  }
  const std::optional<Match> all = match_of(context, session, columns, {&gone, 1});
  if (!all) {
    return Match{};
  }
  RowSearch alike(context, session, {.matches = {*all}});
  alike.search(source);
  session.bind({.name = "floeline_found"}, alike.found_rows());
  session.bind({.name = "floeline_gone"}, gone);
  const exec::RowSourcePtr others = keep_result(context, session, "FROM floeline_found EXCEPT FROM floeline_gone");
  Match own = match_of(context, session, columns, {&gone, 1}, others).value_or(Match{});
  own.covers = others->estimated_rows() == 0;
  return own;
}

PassedColumns passed_columns(pipeline::RunContext& run_context, const pipeline::TargetPlan& plan,
                             const sources::VersionedInput& input) {
  PassedColumns passed;
  // The same value may mean another thing in another branch.
  if (dump_json(plan.query().tree()).contains("SET_OPERATION_NODE") && plan.inputs.size() > 1) {
    return passed;
  }
  if (plan.result_schema && !plan.config().is_copy() && !(input.use.reads_rows && input.use.reads_changes)) {
    plan.bind_inputs(run_context);
    const sql::Scope scope =
        plan.config().processor
            ? pipeline::declared_scope(plan, input)
            : sql::trace_columns(run_context.session(), plan.query(),
                                 input.use.reads_changes ? input.changes_relation() : input.relation());
    for (const sql::ScopeColumn& column : scope.columns) {
      if (column.source_column && column.granule_seconds == 0) {
        passed.names.emplace(to_lower(*column.source_column), plan.result_schema->field(column.result_column)->name());
      }
    }
  }
  passed.are_scope = !passed.names.empty() || plan.config().is_copy();
  // Where nothing can be proved, a column of the only source that keeps its name is taken to keep its values.
  const iceberg::Schema stored{.fields = plan.target.stored_fields()};
  for (const iceberg::Field& field :
       passed.names.empty() && plan.inputs.size() == 1 ? input.schema().fields : std::vector<iceberg::Field>{}) {
    if (stored.find_ignoring_case(field.name) != nullptr && !plan.names().computes(field.name)) {
      passed.names.emplace(to_lower(field.name), field.name);
    }
  }
  return passed;
}

}  // namespace floeline::lifecycle
