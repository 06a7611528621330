#include "deltas/binding/as_written.h"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "deltas/binding/ties.h"
#include "deltas/operators/partitioned.h"
#include "sql/analysis/columns_read.h"
#include "sql/analysis/scope.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

/// The source's columns that are a scope of it, by their places in the result.
using Scope = std::map<int, Column>;

Scope scope_of(sql::Session& session, const sql::Query& query, const sql::RelationName& name,
               const BoundQuery& source) {
  Scope scope;
  for (const sql::ScopeColumn& column : sql::derive_scope(session, query, name).columns) {
    const auto found = std::ranges::find(source.names, column.source_column);
    if (found != source.names.end() && column.granule_seconds == 0) {
      scope.emplace(column.result_column, source.columns[found - source.names.begin()]);
    }
  }
  return scope;
}

Expression naming_columns(const sql::ColumnsRead& read, const BoundQuery& source) {
  Expression list;
  std::vector<std::string> items;
  for (std::size_t i = 0; i < source.columns.size(); ++i) {
    if (read.includes(source.names[i])) {
      items.push_back(fmt::format("{} AS {}", source.columns[i], sql::quote_identifier(source.names[i])));
      list.columns.insert(source.columns[i]);
    }
  }
  list.sql = items.empty() ? select_list(Columns()) : join(items);
  return list;
}

/// The key is what the scopes have in common, leaving out each source that would make that nothing.
void choose_key(const std::vector<Scope>& scopes, Verbatim& verbatim) {
  Scope shared;
  for (const Scope& scope : scopes) {
    Scope common = scope;
    std::erase_if(common, [&](const auto& entry) { return !shared.empty() && !shared.contains(entry.first); });
    shared = common.empty() ? shared : common;
  }
  for (const auto& [place, column] : shared) {
    verbatim.key.push_back(verbatim.columns[place]);
  }
  for (std::size_t i = 0; i < scopes.size(); ++i) {
    if (std::ranges::all_of(shared, [&](const auto& entry) { return scopes[i].contains(entry.first); })) {
      for (const auto& [place, column] : shared) {
        verbatim.inputs[i].key.push_back(scopes[i].at(place));
      }
    }
  }
}

}  // namespace

BoundQuery bind_as_written(Builder& builder, Json node,
                           const std::function<BoundQuery(const sql::RelationName&)>& scan) {
  BoundQuery bound{.is_ordered = true};
  break_ties(node, {});
  const auto texts = sql::selects_to_sql(builder.session(), std::vector<Json>(1, node));
  if (!texts) {
    refuse("DuckDB cannot print a part of it without changing it");
  }
  bound.columns = builder.new_columns_of(texts->front(), &bound.names);
  Verbatim verbatim{.select = texts->front(), .columns = bound.columns};
  const sql::Query query(builder.session(), verbatim.select);
  std::vector<Scope> scopes;
  for (const sql::RelationName& name : query.relations()) {
    const BoundQuery source = scan(name);
    verbatim.inputs.push_back({source.rows, name.to_sql(), naming_columns(sql::ColumnsRead(query), source)});
    scopes.push_back(scope_of(builder.session(), query, name, source));
  }
  choose_key(scopes, verbatim);
  bound.rows = make_verbatim(std::move(verbatim));
  return bound;
}

}  // namespace floeline::deltas
