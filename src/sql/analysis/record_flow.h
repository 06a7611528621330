#pragma once

// How the records of a batch pass through a query that does not aggregate them.

#include <optional>
#include <set>

#include "sql/query.h"

namespace floeline::sql {

/// A column that numbers a relation's rows. No user's column is expected to start with the prefix.
constexpr std::string_view kOwnColumnPrefix = "_floeline_";
constexpr std::string_view kArrivalColumn = "_floeline_arrival";

/// Whether a result row may depend on several rows of the relation, or on the absence of one.
bool looks_across_rows(const Query& query, const RelationName& relation);

/// Whether the result may come in another order than the rows that it reads.
bool may_reorder(const Query& query);

/// The query with `relation`'s `column` passed up through every select list, as the last column. Stars give
/// further copies. It does not bind if a result row cannot be traced to a single row of the relation.
std::string with_arrival(Session& session, const Query& query, const RelationName& relation, std::string_view column);

/// What may keep a row of a relation from giving exactly one result row.
struct RowFlow {
  /// The columns that WHERE clauses read, in lower case.
  std::set<std::string> filtered_columns;
  /// An inner join, a subquery's test or the like may drop it, whatever its own values.
  bool may_find_no_match = false;
  /// It is joined or unnested, so its results hold more than its own columns, and may be many.
  bool is_expanded = false;
};

RowFlow flow_of(const Query& query, const RelationName& relation);

/// False if the query's conditions rule out every row of the relation with this text in `column`.
bool lets_through(Session& session, const Query& query, const RelationName& relation, std::string_view column,
                  std::string_view value);

/// Whether rows of one relation are matched with those of the other, which may be the same, by a join or a subquery.
bool matches_rows(const Query& query, const RelationName& first, const RelationName& second);

/// SQL for the result column of that name, if the outermost select list makes it the same in every row.
std::optional<std::string> constant_column(Session& session, const Query& query, std::string_view name);

/// Whether the query does anything with a column of that name but pass it on.
bool computes_from(const Query& query, std::string_view column);

}  // namespace floeline::sql
