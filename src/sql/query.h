#pragma once

#include <span>

#include "base/json/json.h"
#include "iceberg/planning/expression.h"
#include "sql/analysis/clock_use.h"
#include "sql/session.h"

namespace floeline::sql {

/// One SELECT, parsed, and what its syntax tree tells.
class Query {
 public:
  /// Throws Config, with the place in the text, unless `text` is exactly one SELECT.
  Query(Session& session, const std::string& text);
  /// A query that reads and names nothing. It stands in where rows are copied without SQL, and needs no session.
  Query();
  Query(Query&&) noexcept;
  ~Query();

  /// The tables it reads, each once, as first spelt; CTEs are not among them. Names match ignoring case, here and
  /// below.
  [[nodiscard]] std::vector<RelationName> relations() const;

  /// The same for queries that differ only in spacing, comments and the case of keywords, and for no others.
  [[nodiscard]] std::string canonical_form() const;

  /// The text as it was written, less its semicolons, so that it is fit for use as a subquery.
  [[nodiscard]] const std::string& text() const;

  /// Tells it of a source's columns. DuckDB takes a word such as `localtime` for the clock only if it is none of them.
  void note_columns(std::span<const std::string> names);

  /// Each place where it reads the session's clock.
  [[nodiscard]] std::vector<ClockUse> clock_uses() const;

  /// Why the result can change while the relations and the time stay the same, if it can: a volatile function such as
  /// `random()`, a sample, or a table function that reads the outside world.
  [[nodiscard]] std::optional<std::string> volatility() const;

  /// Whether a result row may depend on several rows of `relation`: it is under an aggregate, a window, DISTINCT or
  /// LIMIT. A query that does this to a batch of changes sees only a part of each group.
  [[nodiscard]] bool aggregates(const RelationName& relation) const;

  /// A filter that every row of `relation` passes if it can affect the result, wherever the query reads it. It is made
  /// from comparisons of its columns with constants, and is True if there are none.
  [[nodiscard]] iceberg::Expression filter_on(const RelationName& relation, const iceberg::Schema& schema) const;

  /// DuckDB's `json_serialize_sql` form of the statement, with `x.f()` as `f(x)`.
  [[nodiscard]] const Json& tree() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace floeline::sql
