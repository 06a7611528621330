#pragma once

// Reading and building the trees of DuckDB's `json_serialize_sql`.

#include <functional>
#include <map>
#include <optional>
#include <span>

#include "base/json/json.h"
#include "sql/session.h"

namespace floeline::sql {

/// The statement of a text that is one SELECT. Throws Config otherwise.
Json parse_select(Session& session, const std::string& text);
/// A SELECT that hands DuckDB the query's tree itself. Printing a tree as SQL can change its meaning.
std::string select_from_tree(const Json& node);
/// Each as SQL, if every text parses back to the same tree.
std::optional<std::vector<std::string>> selects_to_sql(Session& session, std::vector<Json> selects);
std::optional<std::vector<std::string>> expressions_to_sql(Session& session, std::span<const Json> expressions);
std::optional<std::string> expression_to_sql(Session& session, const Json& expression);
/// The tree without the parts that depend on how the text is laid out, such as positions.
Json without_layout(Json tree);
/// The tree of `SELECT item FROM from`.
Json select_node(Json item, Json from);
/// The tree of `table.*`, or with no table of `*`.
Json star_of(std::string_view table);
Json text_constant(std::string_view text);
Json integer_constant(int value);

/// A member, or null if there is none.
const Json& member(const Json& node, std::string_view key);
/// A member's text, or "" if it has none.
std::string_view text_of(const Json& node, std::string_view key);
bool has(const Json& node, std::string_view key);

inline std::string_view class_of(const Json& node) { return text_of(node, "class"); }
inline std::string_view type_of(const Json& node) { return text_of(node, "type"); }
/// Where a node starts in the text, or npos.
std::size_t location_of(const Json& node);

/// Visits each object, outermost first, and goes into those for which `visit` is true.
void walk(const Json& node, const std::function<bool(const Json&)>& visit);
bool contains(const Json& node, const std::function<bool(const Json&)>& wanted);
/// The same, leaving out the queries of subqueries.
bool contains_directly(const Json& node, const std::function<bool(const Json&)>& wanted);
/// Changes each object, innermost first.
void rewrite(Json& node, const std::function<void(Json&)>& change);

/// The operands of an AND at any depth; none for null.
std::vector<const Json*> conjuncts(const Json& condition);
/// The parts of a column reference, in lower case. None for anything else.
std::vector<std::string> column_path(const Json& expression);
/// Turns `x.f(y)`, which parses as a function of schema x, into `f(x, y)`.
void expand_method_call(Json& node);

RelationName relation_name(const Json& table);
/// What a query calls an item of its FROM, in lower case.
std::string alias_of(const Json& table);

/// Tells CTEs from tables, by SQL's rules of scope. The tree must outlive it.
class TableNames {
 public:
  explicit TableNames(const Json& statement);

  /// The definition, with its "query" and "aliases", that a BASE_TABLE names. Null for a real table.
  [[nodiscard]] const Json* cte_of(const Json& table) const;
  /// The BASE_TABLEs that name real tables.
  [[nodiscard]] const std::vector<const Json*>& tables() const { return tables_; }

 private:
  using Visible = std::vector<std::pair<std::string, const Json*>>;
  void resolve(const Json& node, Visible& visible, const Json* enclosing_cte);

  std::map<const Json*, const Json*> ctes_;
  std::vector<const Json*> tables_;
};

/// Finds where one relation is read, through CTEs too.
class Uses {
 public:
  Uses(const TableNames& names, RelationName relation) : names_(names), relation_(std::move(relation)) {}

  [[nodiscard]] bool is_use(const Json& table) const;
  /// How often `node` reads it: 0, 1, or 2 for more.
  int count_in(const Json& node);

 private:
  const TableNames& names_;
  RelationName relation_;
  std::map<const Json*, int> counts_;
};

}  // namespace floeline::sql
