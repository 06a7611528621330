#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "base/json/json.h"

namespace floeline::deltas {

/// A column of an operator's rows. It keeps its id in every operator that passes it on, so no name needs a qualifier.
struct Column {
  int id = 0;
  /// As in sql::BoundColumn.
  std::string type;
  bool is_exact = false;

  [[nodiscard]] std::string name() const { return fmt::format("_c{}", id); }
  [[nodiscard]] bool is_integer() const { return type.ends_with("INT") || type.ends_with("INTEGER"); }
  [[nodiscard]] bool is_floating() const { return type == "DOUBLE" || type == "FLOAT"; }
  /// Whether it travels as text between queries, because a table in format version 2 could not hold it.
  [[nodiscard]] bool is_kept_as_text() const { return type.contains("INTERVAL") || type.contains("TIMESTAMP_NS"); }
  /// Whether a scan can find its values by their bytes.
  [[nodiscard]] bool can_be_looked_up() const { return is_exact && !is_kept_as_text(); }
  /// Whether `=` between the two pairs each value with just one of the other's.
  [[nodiscard]] bool compares_like(const Column& other) const {
    return type == other.type || (is_integer() && other.is_integer());
  }

  bool operator==(const Column& other) const { return id == other.id; }
  auto operator<=>(const Column& other) const { return id <=> other.id; }
};

inline std::string format_as(const Column& column) { return column.name(); }

using Columns = std::vector<Column>;
using ColumnSet = std::set<Column>;

/// The type of a bare NULL, which takes on whichever type it meets.
constexpr std::string_view kNullType = "\"NULL\"";

/// Two columns that a condition requires to be equal.
struct Match {
  Column left;
  Column right;
  bool nulls_match = false;

  [[nodiscard]] Match mirrored() const { return {right, left, nulls_match}; }
};

/// SQL over columns. DuckDB evaluates it; all that is known of it here is what these members say.
struct Expression {
  std::string sql;
  ColumnSet columns;
  /// Set if it is this column, perhaps as a wider integer.
  std::optional<Column> column;
  std::optional<Match> match;
  /// It gives any number of rows for each.
  bool unnests = false;
  /// Null unless the user wrote it.
  std::shared_ptr<const Json> tree;
};

inline std::string format_as(const Expression& expression) { return "(" + expression.sql + ")"; }

Expression expression_of(const Column& column);
Expression expression_of(const Match& match);
Expression null_like(const Column& column);

/// Formats SQL, and notes the columns of those arguments that are columns or expressions.
template <typename... Arguments>
Expression compose(fmt::format_string<const Arguments&...> text, const Arguments&... arguments) {
  Expression composed{.sql = fmt::format(text, arguments...)};
  const auto note = [&]<typename Argument>(const Argument& argument) {
    if constexpr (std::is_same_v<Argument, Column>) {
      composed.columns.insert(argument);
    } else if constexpr (std::is_same_v<Argument, Expression>) {
      composed.columns.insert_range(argument.columns);
    }
  };
  (note(arguments), ...);
  return composed;
}

/// One entry of a select list.
struct Output {
  Column column;
  Expression value;
};

std::vector<Output> passing_on(const Columns& columns);
Columns columns_of(const std::vector<Output>& outputs);
Columns concatenate(Columns first, const Columns& second);
bool is_within(const ColumnSet& some, const Columns& all);

/// The names, as an expression that can follow GROUP BY or PARTITION BY.
Expression list_of(const Columns& columns);
/// Keys for ORDER BY, followed by the columns, which break their ties.
Expression total_order(const std::vector<Expression>& keys, const Columns& columns);
/// What tells apart those of the columns' values that SQL takes for equal, such as 0.0 and -0.0.
std::vector<std::string> distinctions(const Columns& columns);
/// As total_order(), followed by those. Only identical rows then tie.
std::string strict_order(const Expression& keys, const Columns& columns);
/// These two can follow SELECT, even if there are no columns.
std::string select_list(const Columns& columns);
std::string select_list(const std::vector<Output>& outputs);
/// TRUE if there are none.
std::string all_of(const std::vector<Expression>& conditions);

}  // namespace floeline::deltas
