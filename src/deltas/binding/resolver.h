#pragma once

#include "deltas/binding/binder.h"

namespace floeline::deltas {

/// The aliases of a select list that an expression may use.
struct Aliases {
  /// The item with that name, resolved. May be null.
  std::function<std::optional<Json>(const std::string&)> find;
  /// Whether an alias wins over this column of the same name, outside aggregates. May be null.
  std::function<bool(const Json&)> shadows;
};

/// Resolves the names in one SELECT's expressions, and binds their subqueries. Such a subquery stays in its expression,
/// as a number, until it is joined to the rows that it is evaluated for.
class Resolver {
 public:
  explicit Resolver(Binder& binder) : binder_(binder), builder_(binder.builder) {}

  Json resolve(Json expression, const Names& names, const Aliases& aliases = {});

  /// Gives `rows` the columns that the expression's subqueries need, and puts those in their place.
  void join_subqueries(OperatorPtr& rows, Json& expression);
  /// Applies a condition that has subqueries.
  void filter(OperatorPtr& rows, Json condition);
  /// The outer columns that the expression reads, itself or by its subqueries.
  [[nodiscard]] ColumnSet columns_read_by(const Json& expression) const;
  [[nodiscard]] bool has_residual(const Json& expression) const;

 private:
  Json resolve_column(const Json& reference, const Names& names, const Aliases& aliases) const;
  void resolve_call(Json& call, const Names& names, const Aliases& aliases);
  void resolve_in_place(Json& expression, const Names& names, const Aliases& aliases);
  [[nodiscard]] const Correlated& subquery_at(const Json& node) const { return subqueries_.at(node["number"]); }
  [[nodiscard]] std::vector<Json> conditions_with_member(const Json& node) const;
  Json join_subquery(OperatorPtr& rows, const Json& node);
  Column join_membership(OperatorPtr& rows, const Json& node);

  Binder& binder_;
  Builder& builder_;
  std::vector<Correlated> subqueries_;
  /// The parameters of the lambdas that are being resolved.
  std::vector<std::string> parameters_;
};

bool has_subquery(const Json& expression);

}  // namespace floeline::deltas
