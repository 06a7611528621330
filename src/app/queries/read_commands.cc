#include "app/queries/read_commands.h"

#include <algorithm>

#include "app/table_address.h"
#include "base/text.h"
#include "config/columns.h"
#include "data/changes/net_changes.h"
#include "data/scan/table_scan.h"
#include "exec/reshape.h"
#include "sql/syntax/output_names.h"

namespace floeline::app {
namespace {

using pipeline::Environment;
using SessionPtr = std::shared_ptr<sql::Session>;

constexpr std::array kLineageIds = {iceberg::kRowIdId, iceberg::kLastUpdatedSequenceNumberId};

/// The environment's own if it has one, which then only lets go of the query's tables.
SessionPtr session_in(const Environment& environment) {
  if (environment.session == nullptr) {
    return std::make_shared<sql::Session>(environment.context);
  }
  environment.session->set_time(environment.context.clock.now_ms());
  return {environment.session, [](sql::Session* shared) { shared->release_sources(); }};
}

exec::RowStream rows_of(const exec::RowSourcePtr& source) {
  return {.schema = source->schema(), .batches = exec::read_in_order(source)};
}

exec::RowStream rows_of(SessionPtr session, const std::string& select) {
  struct Result {
    SessionPtr session;
    exec::BatchStream stream;
    exec::Batch operator()() { return stream(); }
  };
  exec::SchemaPtr schema = session->describe(select);
  exec::BatchStream stream = session->query(select);
  return {.schema = std::move(schema), .batches = Result{.session = std::move(session), .stream = std::move(stream)}};
}

}  // namespace

void add_metadata_column(iceberg::Schema& schema, iceberg::FieldId id) {
  if (const iceberg::Field& column = iceberg::metadata_column(id); schema.find(column.name) == nullptr) {
    schema.fields.push_back(column);
  }
}

data::RowDiff read_changes(const Environment& environment, const iceberg::Table& table, const ChangesOptions& options) {
  const TableVersion to = find_version(table, options.to);
  const iceberg::Snapshot* from = options.from ? find_version(table, options.from).snapshot : nullptr;
  return data::net_changes(environment.context, table, from, to.snapshot, *to.schema,
                           config::identifier_columns(*to.schema, options.identifier, table.name));
}

TableVersion version_to_read(const Environment& environment, const iceberg::Table& table,
                             const std::optional<std::string>& ref) {
  const TableVersion version = find_version(table, ref);
  // A mistyped year would look like an empty table.
  if (version.snapshot == nullptr && table.metadata->head() != nullptr) {
    environment.context.events.warn("That time is before the first snapshot of {}", table.name);
  }
  return version;
}

exec::RowStream scan(const Environment& environment, const ScanOptions& options) {
  const iceberg::Table table = open_table(environment, options.table, options.mappings);
  const TableVersion version = version_to_read(environment, table, options.ref);
  iceberg::Schema schema = *version.schema;
  if (options.with_lineage) {
    std::ranges::for_each(kLineageIds, [&](iceberg::FieldId id) { add_metadata_column(schema, id); });
  }
  std::vector<int> columns = options.columns.empty() ? config::all_columns(schema) : std::vector<int>{};
  std::vector<std::string> names = options.columns;
  for (const iceberg::FieldId id : options.with_lineage ? kLineageIds : std::span<const iceberg::FieldId>()) {
    names.push_back(iceberg::metadata_column(id).name);
  }
  for (const std::string& name : names) {
    if (const int column = config::column_index(schema, name, "selected", table.name);
        !std::ranges::contains(columns, column)) {
      columns.push_back(column);
    }
  }
  if (!options.where) {
    return rows_of(
        exec::select_columns(data::scan_table(environment.context, table, version.snapshot, schema), columns));
  }
  std::vector<std::string> places;
  for (const int column : columns) {
    places.push_back(fmt::format("#{}", column + 1));
  }
  auto session = session_in(environment);
  const sql::RelationName relation{.name = "scanned"};
  const auto select = [&](std::string_view list) {
    return sql::Query(*session, fmt::format("SELECT {} FROM {} WHERE ({}\n)", list, relation.name, *options.where));
  };
  sql::OutputNames(select("*")).refuse_case_clashes(schema);
  session->bind(relation, data::scan_table(environment.context, table, version.snapshot, schema,
                                           {.filter = select("*").filter_on(relation, *version.schema)}));
  const std::string text = select(options.columns.empty() ? "*" : join(places)).text();
  return rows_of(std::move(session), text);
}

exec::RowStream changes(const Environment& environment, const ChangesOptions& options) {
  const iceberg::Table table = open_table(environment, options.table, options.mappings);
  const data::RowDiff diff = read_changes(environment, table, options);
  if (!options.sorts || diff.counts.updated == 0) {
    return rows_of(diff.all());
  }
  std::vector<std::string> order;
  for (const int column :
       config::identifier_columns(*find_version(table, options.to).schema, options.identifier, table.name)) {
    order.push_back(std::to_string(column + 1));
  }
  auto session = session_in(environment);
  session->bind({.name = "changed"}, diff.all());
  return rows_of(std::move(session), fmt::format("FROM changed ORDER BY {}, {} IN ('UPDATE_AFTER', 'INSERT')",
                                                 join(order), data::kChangeTypeColumn));
}

exec::RowStream query(const Environment& environment, const SqlOptions& options) try {
  auto session = session_in(environment);
  // DuckDB would list only the tables that a query has named.
  if (const std::string words = to_lower(trim(options.query)); words == "show tables" || words == "show tables;") {
    std::vector<std::string> names = table_names(environment);
    std::ranges::transform(names, names.begin(), sql::quote_literal);
    return rows_of(std::move(session),
                   fmt::format("SELECT unnest([{}]::VARCHAR[]) AS name ORDER BY name", join(names)));
  }
  const std::string select = QueryBinder(environment, *session, options.scope).bind(options.query, options.place);
  return rows_of(std::move(session), select);
} catch (const Error& error) {
  throw placed(error, options.place);
}

}  // namespace floeline::app
