#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "exec/rows.h"
#include "pipeline/definition/table_resolver.h"
#include "pipeline/environment.h"
#include "sql/query.h"

namespace floeline::app {

/// What a query can read beside the tables and views of the catalogs.
struct QueryScope {
  /// Further names, each as NAME=TABLE, NAME=TABLE@REF, or for net changes NAME=TABLE@FROM..TO.
  std::vector<std::string> with;
  /// The time at which to read the tables that have no REF.
  std::optional<std::string> as_of;
  /// The caller's own rows, by name.
  std::map<std::string, exec::RowSourcePtr> rows;
  /// Where a bare name is, if it is none of those.
  std::string default_namespace;
};

/// Gives a session what queries over the catalogs read. All of them see each table at one version.
class QueryBinder {
 public:
  /// The references must outlive it.
  QueryBinder(const pipeline::Environment& environment, sql::Session& session, QueryScope scope);

  void add_rows(const std::string& name, exec::RowSourcePtr rows) { scope_.rows[name] = std::move(rows); }
  /// Has queries read the table as it is here.
  void fix(const config::TableRef& name, iceberg::Table table);
  void refuse_to_read(const config::TableRef& view) { resolver_.refuse_to_read(view); }

  /// The text with views in their places, and each table under one bare name: its own, or `target` for `audited`.
  std::string resolve(const std::string& text, const std::string& place, const config::TableRef* audited = nullptr);
  /// Binds all that the query reads, and gives the text to run.
  std::string bind(const std::string& text, const std::string& place = "");
  /// The table that resolve() has given that name.
  const iceberg::Table& table(const std::string& name);

 private:
  /// The table and the ref that --with gives the name.
  [[nodiscard]] std::optional<std::pair<std::string, std::string>> address_of(const sql::RelationName& name) const;
  [[nodiscard]] exec::RowSourcePtr own_rows(const sql::RelationName& name) const;
  exec::RowSourcePtr rows_for(const sql::Query& query, const sql::RelationName& relation);

  const pipeline::Environment& environment_;
  sql::Session& session_;
  QueryScope scope_;
  pipeline::TableResolver resolver_;
  /// By Catalogs::key_of().
  std::map<std::string, iceberg::Table> tables_;
};

/// An error in a query whose first line is at `place`, with the line that it is about. An empty place changes nothing.
Error placed(const Error& error, const std::string& place);

/// The names of the default catalog's tables and views.
std::vector<std::string> table_names(const pipeline::Environment& environment);

}  // namespace floeline::app
