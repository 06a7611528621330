#pragma once

// The logic of scopes, apart from SQL's syntax.
//
// Each place where a query reads the source is a *use*, and is reasoned about as if it were a table of its own. A term
// of some rows is *tied* to an expression of a use when, for every value v, the rows where the term is v depend on that
// use only through its rows where the expression is v. Ties hold jointly, so a deterministic function of tied terms is
// tied to that function of their expressions.

#include <map>
#include <set>

#include "sql/analysis/terms.h"

namespace floeline::sql {

struct Tie {
  int use = 0;
  /// Over the source's columns, and of the term's type.
  Json expression;
  /// As in ScopeColumn, with that column's exact type.
  std::optional<std::string> source_column;
  std::string source_type;
  std::int64_t granule_seconds = 0;
};

using Ties = std::vector<Tie>;

/// The ties that hold for a term of type `to` which equals one of type `from`. None unless the types compare alike.
Ties convert(Ties ties, const std::string& from, const std::string& to);

/// Thrown when a proof takes more steps than any reasonable query needs.
struct TooComplex {};

/// What all parts of one proof share.
class ProofContext {
 public:
  explicit ProofContext(Session& session) : session_(session) {}

  const std::string& exact_type(const Term& term);
  void spend(int steps);

 private:
  Session& session_;
  std::map<Json, std::string> types_;
  int steps_ = 0;
};

/// What is known of some rows: ties, and terms that are equal in every row.
class Facts {
 public:
  using TermFilter = std::function<bool(const Json& tree)>;

  explicit Facts(ProofContext& context) : context_(&context) {}

  void add(const Term& term, const Ties& ties);
  void add(const Facts& other);
  void equate(const Term& left, const Term& right) { equalities_.emplace_back(left, right); }

  /// The ties that were added for the term, and those that follow from equalities and functions.
  [[nodiscard]] Ties ties_of(const Term& term) const;
  [[nodiscard]] bool ties_use(int use) const;

  /// The ties of the known terms that `wanted` accepts, to these uses, without the equalities that led to them.
  [[nodiscard]] Facts extract(const TermFilter& wanted, const std::set<int>& uses) const;
  /// The facts after grouping by `keys`. `regardless` are those that no grouping affects.
  [[nodiscard]] Facts after_grouping(const std::vector<Term>& keys, Facts regardless) const;

 private:
  [[nodiscard]] Ties derive(const Json& tree, std::set<Json>& open) const;
  [[nodiscard]] Ties own_ties(const Json& tree, std::set<Json>& open) const;
  [[nodiscard]] std::vector<const Term*> equals_of(const Json& tree) const;

  ProofContext* context_;
  std::map<Json, Ties> ties_;
  std::vector<std::pair<Term, Term>> equalities_;
};

}  // namespace floeline::sql
