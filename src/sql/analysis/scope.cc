#include "sql/analysis/scope.h"

#include <algorithm>

#include "base/text.h"
#include "sql/analysis/prover.h"

namespace floeline::sql {
namespace {

constexpr Obstacle kCollation{"A collation makes different values equal", "Compare lower(column) in place of COLLATE."};
constexpr Obstacle kNotRead{"The query does not read {}", "Remove it from the sources, or read it."};
constexpr Obstacle kTooComplex{"The query's joins and subqueries are too intricate to follow",
                               "Split it into several targets."};
constexpr Obstacle kSeveralUses{"{} is read more than once, and no result column is tied to the same value in each",
                                "Join its uses on the same column, and select that column."};
constexpr Obstacle kInexact{"Every result column that comes from {} is a float, an interval or a nested value",
                            "Select a key of {}, such as an integer, a string or a date."};

Scope blocked(const Obstacle& obstacle, const RelationName& source) {
  const std::string name = printable(source.to_string());
  return {.obstacle = fmt::format(fmt::runtime(obstacle.what), name) + ".",
          .remedy = fmt::format(fmt::runtime(obstacle.remedy), name)};
}

bool is_collation(const Json& node) { return class_of(node) == "COLLATE" || !text_of(node, "collation").empty(); }

/// A tie that the column has to every use. One that names a source column is best, since it prunes files.
const Tie* common_tie(const Ties& ties, const std::set<int>& uses) {
  const Tie* best = nullptr;
  for (const Tie& tie : ties) {
    const auto holds_for = [&](int use) {
      return std::ranges::any_of(
          ties, [&](const Tie& other) { return other.use == use && other.expression == tie.expression; });
    };
    if ((best == nullptr || (tie.source_column && !best->source_column)) && std::ranges::all_of(uses, holds_for)) {
      best = &tie;
    }
  }
  return best;
}

/// The exact types of expressions over the source, with "" for any that DuckDB refuses.
std::vector<std::string> bind_types(Session& session, std::span<const std::string> expressions,
                                    const RelationName& source) {
  std::vector<std::string> types;
  try {
    for (const BoundColumn& column :
         session.bound_columns("SELECT " + join(expressions) + " FROM " + source.to_sql())) {
      types.push_back(column.exact_type);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Config) {
      throw;
    }
    for (const std::string& expression : expressions) {
      types.push_back(expressions.size() == 1 ? "" : bind_types(session, {&expression, 1}, source).front());
    }
  }
  return types;
}

std::optional<std::string> to_sql(Session& session, const Tie& tie) {
  if (class_of(tie.expression) == "COLUMN_REF") {
    return quote_identifier(*tie.source_column);
  }
  // A row on which it fails gives no result row, or else fails the query.
  return expression_to_sql(session, tie.expression).transform([](const std::string& sql) {
    return "TRY(" + sql + ")";
  });
}

std::vector<ScopeColumn> scope_columns(Session& session, const Prover::Proof& proof, const RelationName& source) {
  std::vector<ScopeColumn> candidates;
  std::vector<std::string> expressions;
  for (int i = 0; i < std::ssize(proof.outputs); ++i) {
    const Tie* tie = common_tie(proof.outputs[i].ties, proof.uses);
    if (tie == nullptr || proof.outputs[i].column.exact_type.empty()) {
      continue;
    }
    if (std::optional<std::string> expression = to_sql(session, *tie)) {
      expressions.push_back(std::move(*expression));
      candidates.push_back({i, expressions.back(), tie->source_column, tie->granule_seconds});
    }
  }
  const auto types = candidates.empty() ? std::vector<std::string>() : bind_types(session, expressions, source);
  std::vector<ScopeColumn> columns;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (types[i] == proof.outputs[candidates[i].result_column].column.exact_type) {
      columns.push_back(candidates[i]);
    }
  }
  return columns;
}

Scope prove(Session& session, const Query& query, const std::vector<BoundColumn>& columns, const RelationName& source) {
  const TableNames names(query.tree());
  Prover prover(session, names, source);
  const Prover::Proof proof = prover.prove(query.tree()["node"], columns, nullptr);
  if (proof.uses.empty()) {
    return blocked(kNotRead, source);
  }
  Scope scope{.columns = scope_columns(session, proof, source)};
  if (scope.columns.empty()) {
    scope = blocked(prover.obstacle().value_or(proof.uses.size() > 1 ? kSeveralUses : kInexact), source);
  }
  scope.row_by_row = proof.uses.size() == 1 && !prover.combines_rows();
  return scope;
}

}  // namespace

Scope derive_scope(Session& session, const Query& query, const RelationName& source) {
  if (const std::optional<std::string> reason = query.volatility()) {
    return {.obstacle = fmt::format("The result can change by itself: {}.", *reason),
            .remedy = "Make its rows depend on the sources alone, and apply that part when the target is read."};
  }
  return trace_columns(session, query, source);
}

Scope trace_columns(Session& session, const Query& query, const RelationName& source) {
  const std::vector<BoundColumn> columns = session.bound_columns(query.text());
  if (contains(query.tree(), is_collation)) {
    return blocked(kCollation, source);
  }
  try {
    return prove(session, query, columns, source);
  } catch (const TooComplex&) {
    return blocked(kTooComplex, source);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Config) {
      throw;
    }
    // The whole query binds, so this is a part that does not bind alone.
    return blocked(kTooComplex, source);
  }
}

}  // namespace floeline::sql
