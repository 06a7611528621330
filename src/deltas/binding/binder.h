#pragma once

#include <deque>
#include <map>

#include <nlohmann/json.hpp>

#include "deltas/binding/builder.h"
#include "deltas/binding/names.h"
#include "deltas/binding/ties.h"
#include "deltas/storage/source_reader.h"

namespace floeline::deltas {

/// What a subquery is for.
enum class Purpose : std::uint8_t { Rows, Existence, Membership, Value };

/// A subquery, less the conditions that tie it to the outer row.
struct Correlated {
  BoundQuery query;
  /// Over its rows' columns and the outer ones.
  std::vector<Json> conditions;
  /// One of them is no equality.
  bool has_residual = false;
  /// For an aggregate of all its rows, which are then one for each key: its value once they are left-joined.
  std::optional<Json> value;
  /// With a residual: the aggregate that gives its value from the rows that an outer row matches.
  std::optional<Expression> aggregate;
};

/// Turns a syntax tree into operators. It resolves names by DuckDB's rules, and refuses whatever it is not sure of.
/// The smallest query around that which can stand alone then runs as it was written.
class Binder {
 public:
  /// Each source is bound in the session, and the query nodes are numbered; see ties.h.
  Binder(sql::Session& session, std::deque<SourceReader>& sources) : builder(session), sources_(sources) {}

  /// `outer` may be null. The query must not read its columns.
  BoundQuery bind(const Json& node, const Names* outer);
  Correlated bind_correlated(const Json& node, const Names* outer, Purpose purpose);
  /// With no fallback for the node itself.
  BoundQuery bind_root(const Json& node) { return bind_node(node, nullptr, Purpose::Rows).query; }

  /// A source or a CTE.
  BoundQuery bind_table(const Json& table);
  BoundQuery as_written(Json node);

  /// Keeps the first rows, as the node's LIMIT says. `order` has the keys of its ORDER BY.
  void limit(BoundQuery& query, const Json& node, const Expression& order);
  /// Notes that the node's result columns break the ties of its ORDER BY.
  void note_limit(const Json& node, const BoundQuery& query) { ties[node["number"]].columns = query.columns.size(); }

  Builder builder;
  /// By the number of a query node.
  std::map<int, TieBreakers> ties;
  /// Some subquery takes one of the rows that tie, and nothing stores which.
  bool has_chosen_row = false;

 private:
  struct Cte {
    /// Its "key" and "value".
    Json entry;
    std::optional<BoundQuery> bound;
  };

  Correlated bind_node(const Json& node, const Names* outer, Purpose purpose);
  BoundQuery bind_cte(std::size_t place);
  BoundQuery scan(const sql::RelationName& name);

  std::deque<SourceReader>& sources_;
  /// Those in scope, the innermost last.
  std::deque<Cte> ctes_;
};

/// Whether an error only means that the query cannot be turned into operators.
bool is_refusal(const Error& error);

/// The node's modifier of that type, or null.
const Json& modifier_of(const Json& node, std::string_view type);
/// Of an entry of ORDER BY, such as `DESC NULLS LAST`.
std::string direction_of(const Json& order);
/// A column as a key of ORDER BY, with the direction that `order` gives.
Expression sort_key(const Column& column, const Json& order);
/// The value of "limit" or "offset" in the node's LIMIT, if it has one.
std::optional<std::int64_t> limit_of(const Json& node, std::string_view part);

}  // namespace floeline::deltas
