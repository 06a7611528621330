#include "app/read_commands.h"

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
using SessionPtr = std::unique_ptr<sql::Session>;

constexpr std::array kLineageIds = {iceberg::kRowIdId, iceberg::kLastUpdatedSequenceNumberId};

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

/// A mistyped year would look like an empty table.
void tell_if_too_early(const Environment& environment, const iceberg::Table& table, const TableVersion& version) {
  if (version.snapshot == nullptr && table.metadata->head() != nullptr) {
    environment.context.events.warn("That time is before the first snapshot of {}", table.name);
  }
}

std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

/// The rows at TABLE, TABLE@REF or TABLE@FROM..TO, as `query` needs them.
exec::RowSourcePtr rows_at(const Environment& environment, const std::string& name, const std::string& ref,
                           const sql::Query& query, const sql::RelationName& relation) {
  const iceberg::Table table = open_table(environment, name, {});
  if (const std::size_t dots = ref.find(".."); dots != std::string::npos) {
    return read_changes(environment, table,
                        {.from = unless_empty(ref.substr(0, dots)), .to = unless_empty(ref.substr(dots + 2))})
        .all();
  }
  const TableVersion version = find_version(table, unless_empty(ref));
  tell_if_too_early(environment, table, version);
  iceberg::Schema schema = *version.schema;
  const sql::OutputNames names(query);
  names.refuse_case_clashes(schema);
  for (const iceberg::FieldId id : {iceberg::kFilePathId, iceberg::kPositionId, kLineageIds[0], kLineageIds[1]}) {
    if (names.mentions(iceberg::metadata_column(id).name)) {
      add_metadata_column(schema, id);
    }
  }
  return data::scan_table(environment.context, table, version.snapshot, schema,
                          {.filter = query.filter_on(relation, *version.schema)});
}

std::vector<std::string> table_names(const Environment& environment) {
  std::vector<std::string> names;
  for (const catalog::TableName& table : environment.catalogs.get("").list()) {
    names.push_back(table.to_string());
  }
  return names;
}

/// The table and the ref that a relation stands for.
std::pair<std::string, std::string> address_of(const Environment& environment, const SqlOptions& options,
                                               const sql::RelationName& relation) {
  for (const std::string& binding : options.with) {
    const std::size_t equals = binding.find('=');
    if (equals == std::string::npos) {
      throw Error(ErrorKind::Usage, "--with {} is not NAME=TABLE", printable(binding))
          .with_hint("For example: --with old=raw.videos@my-tag");
    }
    if (equals_ignoring_case(binding.substr(0, equals), relation.to_string())) {
      const std::string address = binding.substr(equals + 1);
      const std::size_t at = address.rfind('@');
      const bool has_ref = at != std::string::npos && !address.ends_with(".json");
      return {address.substr(0, has_ref ? at : address.size()), has_ref ? address.substr(at + 1) : ""};
    }
  }
  // SQL ignores the case of names, and catalogs do not.
  const std::vector<std::string> known = table_names(environment);
  const std::string wanted = relation.to_string();
  const auto alike =
      std::ranges::find_if(known, [&](const std::string& name) { return equals_ignoring_case(name, wanted); });
  if (relation.qualifier.empty() && !wanted.contains('.')) {
    throw Error(ErrorKind::NotFound, "Table {} does not exist", printable(wanted))
        .with_hint("Name a table as namespace.table. {}", suggest(wanted, known));
  }
  return {alike == known.end() || std::ranges::contains(known, wanted) ? wanted : *alike, ""};
}

}  // namespace

exec::RowStream scan(const Environment& environment, const ScanOptions& options) {
  const iceberg::Table table = open_table(environment, options.table, options.mappings);
  const TableVersion version = find_version(table, options.ref);
  tell_if_too_early(environment, table, version);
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
  auto session = std::make_unique<sql::Session>(environment.context);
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
  auto session = std::make_unique<sql::Session>(environment.context);
  session->bind({.name = "changed"}, diff.all());
  return rows_of(std::move(session), fmt::format("FROM changed ORDER BY {}, {} IN ('UPDATE_AFTER', 'INSERT')",
                                                 join(order), data::kChangeTypeColumn));
}

exec::RowStream query(const Environment& environment, const SqlOptions& options) {
  auto session = std::make_unique<sql::Session>(environment.context);
  // DuckDB would list only the tables that a query has named.
  if (const std::string words = to_lower(trim(options.query)); words == "show tables" || words == "show tables;") {
    std::vector<std::string> names = table_names(environment);
    std::ranges::transform(names, names.begin(), sql::quote_literal);
    return rows_of(std::move(session),
                   fmt::format("SELECT unnest([{}]::VARCHAR[]) AS name ORDER BY name", join(names)));
  }
  const sql::Query query(*session, options.query);
  for (const sql::RelationName& relation : query.relations()) {
    const auto [table, ref] = address_of(environment, options, relation);
    session->bind(relation,
                  rows_at(environment, table, ref.empty() ? options.as_of.value_or("") : ref, query, relation));
  }
  return rows_of(std::move(session), query.text());
}

}  // namespace floeline::app
