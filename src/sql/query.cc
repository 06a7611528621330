#include "sql/query.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sql/analysis/pushdown.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/query_text.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {
namespace {

/// The parts of a node that DuckDB evaluates for only some of the rows in hand.
std::vector<const Json*> conditional_parts(const Json& node) {
  const auto is_compound = [](const Json& part) {
    return class_of(part) == "CONJUNCTION" || class_of(part) == "BETWEEN" || type_of(part).ends_with("_IN");
  };
  std::vector<const Json*> parts = {&member(node, "else_expr"), &member(node, "then_expr")};
  for (const char* filter : {"where_clause", "having", "qualify", "condition", "when_expr"}) {
    walk(member(node, filter), [&](const Json& part) {
      if (is_compound(part)) {
        parts.push_back(&part);
      }
      // A window's arguments are computed beforehand, for every row.
      return !is_compound(part) && class_of(part) != "WINDOW";
    });
  }
  const bool coalesces = type_of(node) == "OPERATOR_COALESCE" || text_of(node, "function_name") == "nullif";
  const Json& alternatives = member(node, coalesces ? "children" : "case_checks");
  for (std::size_t i = type_of(node) == "FUNCTION" ? 0 : 1; i < alternatives.size(); ++i) {
    parts.push_back(&alternatives[i]);
  }
  return parts;
}

/// In an expression that it evaluates for only some rows, DuckDB 1.5.1 gives TRY() other rows' values, or crashes.
void refuse_conditional_try(const Json& node) {
  for (const Json* part : conditional_parts(node)) {
    if (contains_directly(*part, [](const Json& inner) { return type_of(inner) == "OPERATOR_TRY"; })) {
      throw Error(
          ErrorKind::Config,
          "DuckDB gives wrong values for TRY() in a branch of CASE or COALESCE, or in a filter of several tests")
          .with_hint("Compute it as a column of a subquery and use that column, or use TRY_CAST.");
    }
  }
}

Json parse_and_tidy(Session& session, const std::string& text) {
  Json statement = parse_select(session, text);
  if (has(statement, "named_param_map")) {
    throw Error(ErrorKind::Config, "The query cannot have parameters").with_hint("Write the values in its text.");
  }
  rewrite(statement, [&](Json& node) {
    expand_method_call(node);
    refuse_conditional_try(node);
    if (!reads_time(node)) {
      return;
    }
    if (equals_ignoring_case(text_of(node, "catalog"), "system") ||
        equals_ignoring_case(text_of(node, "schema"), "system")) {
      throw Error(ErrorKind::Config, "With 'system.' before it, {} would not give the run's time", call_name(node))
          .with_hint("Call it by its plain name.");
    }
    session.fix_clock();
  });
  return statement;
}

/// Whether a node's own work, leaving aside the queries within it, brings several rows together.
bool combines_rows(const Json& node) {
  const std::string_view type = type_of(node);
  for (const Json& modifier : member(node, "modifiers")) {
    if (type_of(modifier) != "ORDER_MODIFIER") {
      return true;
    }
  }
  if (type == "SELECT_NODE") {
    const auto is_window = [](const Json& part) { return class_of(part) == "WINDOW"; };
    return is_grouped(node) || has(node, "qualify") || contains_directly(node["select_list"], is_window);
  }
  if (type == "SET_OPERATION_NODE") {
    return !text_of(node, "setop_type").starts_with("UNION") || !has(node, "setop_all");
  }
  return (type == "PIVOT" && !has(node, "unpivot_names")) || type == "SHOW_REF" ||
         (type == "RECURSIVE_CTE_NODE" && !has(node, "union_all"));
}

}  // namespace

struct Query::State {
  State() : tree(Json::object()), names(tree) {}
  State(Session& session, const std::string& text)
      : text(as_subquery(text)), tree(parse_and_tidy(session, text)), names(tree) {}

  std::string text;
  Json tree;
  TableNames names;
  /// In lower case.
  std::set<std::string> source_columns;
};

Query::Query(Session& session, const std::string& text) : state_(std::make_unique<State>(session, text)) {}
Query::Query() : state_(std::make_unique<State>()) {}
Query::Query(Query&&) noexcept = default;
Query::~Query() = default;

std::vector<RelationName> Query::relations() const {
  std::vector<const Json*> tables = state_->names.tables();
  std::ranges::sort(tables, {}, [](const Json* table) { return location_of(*table); });
  std::vector<RelationName> relations;
  for (const Json* table : tables) {
    const RelationName name = relation_name(*table);
    if (std::ranges::none_of(relations, [&](const RelationName& seen) { return seen.matches(name); })) {
      relations.push_back(name);
    }
  }
  return relations;
}

std::string Query::canonical_form() const { return dump_json(without_layout(state_->tree)); }

const std::string& Query::text() const { return state_->text; }

void Query::note_columns(std::span<const std::string> names) {
  for (const std::string& name : names) {
    state_->source_columns.insert(to_lower(name));
  }
  rewrite(state_->tree, [&](Json& node) {
    if (class_of(node) == "COLUMN_REF" && reads_time(node) && state_->source_columns.contains(column_path(node)[0])) {
      node["is_column"] = true;
    }
  });
}

std::vector<ClockUse> Query::clock_uses() const {
  return find_clock_uses(state_->tree, state_->names, state_->source_columns);
}

std::optional<std::string> Query::volatility() const {
  std::optional<std::string> reason;
  contains(state_->tree, [&](const Json& node) {
    if (is_volatile(node)) {
      reason = "it calls " + call_name(node);
    } else if (has(node, "sample")) {
      reason = "it takes a sample";
    } else if (reads_outside_world(node)) {
      reason = "it reads from " + call_name(member(node, "function"));
    }
    return reason.has_value();
  });
  return reason;
}

bool Query::aggregates(const RelationName& relation) const {
  Uses uses(state_->names, relation);
  return contains(state_->tree, [&](const Json& node) { return combines_rows(node) && uses.count_in(node) > 0; });
}

iceberg::Expression Query::filter_on(const RelationName& relation, const iceberg::Schema& schema) const {
  return pushed_filter(state_->tree, Uses(state_->names, relation), schema);
}

const Json& Query::tree() const { return state_->tree; }

}  // namespace floeline::sql
