#pragma once

#include "deltas/tree/operator.h"
#include "sql/session.h"

namespace floeline::deltas {

/// Makes columns, and turns syntax trees whose names are resolved into expressions. DuckDB prints them and gives their
/// types.
class Builder {
 public:
  explicit Builder(sql::Session& session) : session_(session) {}

  [[nodiscard]] sql::Session& session() const { return session_; }

  Column new_column(std::string type, bool is_exact);
  Column new_column_like(const Column& other) { return new_column(other.type, other.is_exact); }
  /// One for each column of the SELECT, whose names go to `names`.
  Columns new_columns_of(const std::string& select, std::vector<std::string>* names = nullptr);

  static Json reference_to(const Column& column);
  /// The column that the tree is no more than a reference to.
  [[nodiscard]] std::optional<Column> column_in(const Json& tree) const;
  [[nodiscard]] ColumnSet columns_in(const Json& tree) const;

  std::vector<Expression> print(const std::vector<Json>& trees);
  /// Each with a new column of its type. They may be aggregates or windows.
  std::vector<Output> typed(std::vector<Expression> expressions);

  /// Gives `rows` a column for each expression that is not one already.
  Columns compute(OperatorPtr& rows, const std::vector<Expression>& expressions);
  Columns compute(OperatorPtr& rows, const std::vector<Json>& trees) { return compute(rows, print(trees)); }
  Column compute_one(OperatorPtr& rows, const Expression& expression) {
    return compute(rows, std::vector{expression})[0];
  }
  static void add_outputs(OperatorPtr& rows, const std::vector<Output>& outputs);

 private:
  [[nodiscard]] std::optional<Column> column_named(const Json& reference) const;
  [[nodiscard]] Expression describe(const Json& tree) const;

  sql::Session& session_;
  /// By id, less one.
  Columns columns_;
};

/// Gives `replacement` the alias of `node`, which names an argument or a member, and puts it there.
void replace_node(Json& node, Json replacement);
/// Offers each expression to `visit`, outermost first, and goes into those for which it is true.
void visit_expressions(Json& tree, const std::function<bool(Json&)>& visit);
Json without_alias(Json node);
Json comparison(std::string_view type, Json left, Json right);

}  // namespace floeline::deltas
