#pragma once

#include "sql/query.h"

namespace floeline::sql {

/// A result column that is a scope of a source: for every value v, NULL too, the result's rows with v in this column
/// depend only on the source's rows for which `expression` is v. Any set of such columns is a scope as well.
struct ScopeColumn {
  /// Its place in the result.
  int result_column = 0;
  /// Deterministic SQL over the source's own columns, unqualified. It has the result column's type, whose values are
  /// equal only when their bytes are, and it is NULL on a row where it would fail.
  std::string expression;
  /// Set when `expression` is this source column, perhaps as a wider integer, or a rounding down of it such as its day.
  std::optional<std::string> source_column;
  /// For a rounding: two rows with one value of `expression` are less than this far apart. Otherwise 0.
  std::int64_t granule_seconds = 0;
};

struct Scope {
  /// Empty if none can be proved.
  std::vector<ScopeColumn> columns;
  /// If empty: what stands in the way, and what change to the query would remove it. Each is one short sentence.
  std::string obstacle;
  std::string remedy;
  /// Whether the source is read once, with each result row made from one of its rows alone, whatever other tables
  /// join in. Its changed rows then give all of their own results without their neighbours.
  bool row_by_row = false;
};

/// Proves what it can from a list of allowed shapes. Every relation of the query must be bound in `session`.
Scope derive_scope(Session& session, const Query& query, const RelationName& source);

/// The same, even if the query is volatile. It then tells only which source row a result row came from.
Scope trace_columns(Session& session, const Query& query, const RelationName& source);

}  // namespace floeline::sql
