#include "app/queries/query_binder.h"

#include <algorithm>
#include <ranges>

#include "app/queries/read_commands.h"
#include "app/table_address.h"
#include "base/text.h"
#include "config/values.h"
#include "data/scan/table_scan.h"
#include "sql/syntax/output_names.h"
#include "sql/syntax/query_text.h"

namespace floeline::app {
namespace {

std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

bool names_metadata_file(const sql::RelationName& name) {
  return name.qualifier.empty() && (name.name.ends_with(".metadata.json") || name.name.ends_with(".metadata.json.gz"));
}

/// The rows at `ref`, which may be FROM..TO or empty, as `query` needs them.
exec::RowSourcePtr rows_at(const pipeline::Environment& environment, const iceberg::Table& table,
                           const std::string& ref, const sql::Query& query, const sql::RelationName& relation) {
  if (const std::size_t dots = ref.find(".."); dots != std::string::npos) {
    return read_changes(environment, table,
                        {.from = unless_empty(ref.substr(0, dots)), .to = unless_empty(ref.substr(dots + 2))})
        .all();
  }
  const TableVersion version = version_to_read(environment, table, unless_empty(ref));
  iceberg::Schema schema = *version.schema;
  const sql::OutputNames names(query);
  names.refuse_case_clashes(schema);
  for (const iceberg::FieldId id :
       {iceberg::kFilePathId, iceberg::kPositionId, iceberg::kRowIdId, iceberg::kLastUpdatedSequenceNumberId}) {
    if (names.mentions(iceberg::metadata_column(id).name)) {
      add_metadata_column(schema, id);
    }
  }
  return data::scan_table(environment.context, table, version.snapshot, schema,
                          {.filter = query.filter_on(relation, *version.schema)});
}

}  // namespace

QueryBinder::QueryBinder(const pipeline::Environment& environment, sql::Session& session, QueryScope scope)
    : environment_(environment),
      session_(session),
      scope_(std::move(scope)),
      resolver_(environment.catalogs, session, {.default_namespace = scope_.default_namespace}) {}

void QueryBinder::fix(const config::TableRef& name, iceberg::Table table) {
  tables_[environment_.catalogs.key_of(name)] = std::move(table);
}

std::optional<std::pair<std::string, std::string>> QueryBinder::address_of(const sql::RelationName& name) const {
  for (const std::string& binding : scope_.with) {
    const std::size_t equals = binding.find('=');
    if (equals == std::string::npos) {
      throw Error(ErrorKind::Usage, "--with {} is not NAME=TABLE", printable(binding))
          .with_hint("For example: --with old=raw.videos@my-tag");
    }
    if (equals_ignoring_case(binding.substr(0, equals), name.to_string())) {
      const std::string address = binding.substr(equals + 1);
      const std::size_t at = address.rfind('@');
      const bool has_ref = at != std::string::npos && !address.ends_with(".json");
      return std::pair(address.substr(0, has_ref ? at : address.size()), has_ref ? address.substr(at + 1) : "");
    }
  }
  return names_metadata_file(name) ? std::optional(std::pair<std::string, std::string>(name.name, "")) : std::nullopt;
}

exec::RowSourcePtr QueryBinder::own_rows(const sql::RelationName& name) const {
  const auto found =
      std::ranges::find_if(scope_.rows, [&](const auto& entry) { return name.matches({.name = entry.first}); });
  return found == scope_.rows.end() ? nullptr : found->second;
}

std::string QueryBinder::resolve(const std::string& text, const std::string& place, const config::TableRef* audited) {
  const config::Catalogs& catalogs = environment_.catalogs;
  const auto spell = [&](const config::TableRef& table) {
    const bool is_audited = audited != nullptr && catalogs.key_of(table) == catalogs.key_of(*audited);
    return sql::RelationName{.name = is_audited ? "target" : table.to_string()};
  };
  return resolver_.resolve(text, place, spell, [&](const sql::RelationName& name) {
    const bool is_of_audits =
        audited != nullptr &&
        (name.matches({.name = "target"}) || name.matches({.name = "previous"}) || name.matches({"changes", "target"}));
    return is_of_audits || own_rows(name) || address_of(name) ? std::optional<std::string>("") : std::nullopt;
  });
}

const iceberg::Table& QueryBinder::table(const std::string& name) {
  const config::TableRef table = config::TableRef::parse(name);
  const std::string key = environment_.catalogs.key_of(table);
  if (!tables_.contains(key)) {
    const iceberg::Table* loaded = environment_.catalogs.env().empty() ? resolver_.loaded(table) : nullptr;
    tables_.emplace(key, loaded != nullptr ? *loaded : open_table(environment_, name, {}));
  }
  return tables_.at(key);
}

exec::RowSourcePtr QueryBinder::rows_for(const sql::Query& query, const sql::RelationName& relation) {
  if (exec::RowSourcePtr rows = own_rows(relation)) {
    return rows;
  }
  const std::string as_of = scope_.as_of.value_or("");
  if (const auto address = address_of(relation)) {
    return rows_at(environment_, open_table(environment_, address->first, {}),
                   address->second.empty() ? as_of : address->second, query, relation);
  }
  if (!relation.name.contains('.')) {
    throw Error(ErrorKind::NotFound, "Table {} does not exist", printable(relation.name))
        .with_hint("Name a table as namespace.table. {}", suggest(relation.name, table_names(environment_)));
  }
  return rows_at(environment_, table(relation.name), as_of, query, relation);
}

std::string QueryBinder::bind(const std::string& text, const std::string& place) {
  const sql::Query query(session_, resolve(text, place));
  for (const sql::RelationName& relation : query.relations()) {
    session_.bind(relation, rows_for(query, relation));
  }
  return query.text();
}

Error placed(const Error& error, const std::string& place) {
  if (place.empty() || error.message().starts_with(place.substr(0, place.rfind(':')))) {
    return error;
  }
  return error.at(config::lines_below(place, sql::line_of(error).value_or(1) - 1));
}

std::vector<std::string> table_names(const pipeline::Environment& environment) {
  catalog::Catalog& catalog = environment.catalogs.get("");
  std::vector<catalog::TableName> names = catalog.list();
  if (catalog::ViewCatalog* views = catalog.views()) {
    names.append_range(views->list());
  }
  return {std::from_range, names | std::views::transform(&catalog::TableName::to_string)};
}

}  // namespace floeline::app
