#include "sql/duckdb/views.h"

#include "base/text.h"

namespace floeline::sql {
namespace {

/// Qualifiers that DuckDB takes to mean the place where bare names are.
bool means_default(std::string_view qualifier) {
  return qualifier == "main" || qualifier == "memory" || qualifier == "temp";
}

bool is_reserved(std::string_view qualifier) {
  return qualifier == "system" || qualifier == "information_schema" || qualifier == "pg_catalog";
}

std::string replace_all(std::string_view text, char from, std::string_view to) {
  std::string out;
  for (const char& c : text) {
    out += c == from ? to : std::string_view(&c, 1);
  }
  return out;
}

}  // namespace

std::string quote_identifier(std::string_view name) { return '"' + replace_all(name, '"', "\"\"") + '"'; }

std::string quote_literal(std::string_view text) {
  const std::string quoted = '\'' + replace_all(text, '\'', "''") + '\'';
  return text.contains('\0') ? '(' + replace_all(quoted, '\0', "' || chr(0) || '") + ')' : quoted;
}

std::string RelationName::to_sql() const {
  return (qualifier.empty() ? "" : quote_identifier(qualifier) + ".") + quote_identifier(name);
}

bool RelationName::matches(const RelationName& other) const {
  return equals_ignoring_case(qualifier, other.qualifier) && equals_ignoring_case(name, other.name);
}

void Views::create(const RelationName& name, const std::string& select) {
  const std::string qualifier = to_lower(name.qualifier);
  if (is_reserved(qualifier)) {
    throw Error(ErrorKind::Config, "SQL cannot read {}, because DuckDB reserves the name {}",
                printable(name.to_string()), qualifier)
        .with_hint("Read it as a pipeline's source, under another name.");
  }
  if (qualifier.empty() || means_default(qualifier)) {
    return create_in(qualifier == "temp" ? "temp" : "memory", "main", name, select);
  }
  // A view looks for bare names in its own database first, so the SELECT itself stays in the default one.
  const std::string body = "memory.main." + quote_identifier("floeline " + name.to_string());
  claim(to_lower(body), name);
  database_.execute(fmt::format("CREATE OR REPLACE VIEW {} AS {}", body, select));

  // "a.b".t and a.b.t are one name.
  create_in(qualifier, "main", name, "FROM " + body);
  for (std::size_t dot = qualifier.find('.'); dot != std::string::npos; dot = qualifier.find('.', dot + 1)) {
    const std::string database = qualifier.substr(0, dot);
    const std::string schema = qualifier.substr(dot + 1);
    if (!database.empty() && !schema.empty() && !means_default(database) && !is_reserved(database)) {
      create_in(database, schema, name, "FROM " + body);
    }
  }
}

void Views::create_in(const std::string& database, const std::string& schema, const RelationName& name,
                      const std::string& select) {
  const std::string folder = quote_identifier(database) + "." + quote_identifier(schema);
  const std::string view = quote_identifier(name.name);
  claim((means_default(database) ? "memory.main" : folder) + "." + to_lower(view), name);
  if (!means_default(database) && !attached_.contains(database)) {
    database_.execute("ATTACH ':memory:' AS " + quote_identifier(database));
    attached_.insert(database);
  }
  if (schema != "main") {
    database_.execute("CREATE SCHEMA IF NOT EXISTS " + folder);
  }
  database_.execute(
      fmt::format("CREATE OR REPLACE {}VIEW {}.{} AS {}", database == "temp" ? "TEMP " : "", folder, view, select));
}

void Views::claim(const std::string& place, const RelationName& name) {
  const RelationName& owner = owners_.try_emplace(place, name).first->second;
  if (!owner.matches(name)) {
    throw Error(ErrorKind::Config, "SQL cannot tell {} from {}", printable(name.to_string()),
                printable(owner.to_string()))
        .with_hint("Read one of them as a pipeline's source, under another name.");
  }
}

}  // namespace floeline::sql
