#include "sql/analysis/record_flow.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/query_text.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {
namespace {

/// Follows a relation's rows up through FROM clauses, CTEs and set operations.
class RowTracer {
 public:
  using Test = std::function<bool(const Json&)>;

  /// The rows go no further than a node for which `blocks` is true.
  RowTracer(const Query& query, const RelationName& relation, Test blocks = nullptr)
      : names_(query.tree()), uses_(names_, relation), blocks_(std::move(blocks)) {
    trace(query.tree());
  }

  [[nodiscard]] bool reaches(const Json& node) const { return reached_.contains(&node); }

 private:
  bool trace(const Json& node) {
    if (!node.is_object() || !visited_.insert(&node).second) {
      return reaches(node);
    }
    const Json* cte = names_.cte_of(node);
    bool arrives = cte == nullptr ? uses_.is_use(node) : trace(member(*cte, "query"));
    for (const char* part : {"node", "from_table", "subquery", "source", "left", "right"}) {
      arrives |= trace(member(node, part));
    }
    if (arrives && !(blocks_ && blocks_(node))) {
      reached_.insert(&node);
    }
    return reaches(node);
  }

  TableNames names_;
  Uses uses_;
  Test blocks_;
  std::set<const Json*> visited_;
  std::set<const Json*> reached_;
};

bool looks_beyond_row(const Json& node) {
  return class_of(node) == "SUBQUERY" || class_of(node) == "STAR" || class_of(node) == "POSITIONAL_REFERENCE" ||
         is_volatile(node);
}

/// Whether every row of one side of a join has a result, or has none only because its own list is empty.
bool keeps_rows(const Json& join, bool of_left) {
  const std::string_view kind = text_of(join, "join_type");
  const bool unnests = text_of(join, "ref_type") == "CROSS" && type_of(join["right"]) == "TABLE_FUNCTION";
  return kind == "FULL" || (of_left ? kind == "LEFT" || unnests : kind == "RIGHT");
}

/// Leaves out a table's alias, which is no column.
void add_columns_read(const Json& condition, const Json& from, std::set<std::string>& columns) {
  walk(condition, [&](const Json& node) {
    const std::vector<std::string> path = column_path(node);
    if (!path.empty()) {
      const bool is_qualified =
          path.size() > 1 && contains_directly(from, [&](const Json& table) { return alias_of(table) == path[0]; });
      columns.insert(path[is_qualified ? 1 : 0]);
    }
    return true;
  });
}

/// False only if the condition cannot be true with that value in the column.
bool may_hold(Session& session, const Json& condition, std::string_view column, std::string_view value) {
  const auto part_may_hold = [&](const Json& part) { return may_hold(session, part, column, value); };
  if (class_of(condition) == "CONJUNCTION") {
    return type_of(condition) == "CONJUNCTION_AND" ? std::ranges::all_of(condition["children"], part_may_hold)
                                                   : std::ranges::any_of(condition["children"], part_may_hold);
  }
  Json settled = condition;
  bool reads_column = false;
  rewrite(settled, [&](Json& node) {
    if (const std::vector<std::string> path = column_path(node); !path.empty() && path.back() == column) {
      node = text_constant(value);
      reads_column = true;
    }
  });
  if (!reads_column || !is_constant(settled)) {
    return true;
  }
  Json select = select_node(text_constant(""), {{"type", "EMPTY"}});
  select["where_clause"] = std::move(settled);
  return session.query(select_from_tree(select))() != nullptr;
}

}  // namespace

bool may_reorder(const Query& query) {
  return contains(query.tree(), [](const Json& node) {
    const std::string_view type = type_of(node);
    return type == "JOIN" || type == "SET_OPERATION_NODE" || type == "ORDER_MODIFIER" || type == "COMPARE_IN" ||
           class_of(node) == "SUBQUERY";
  });
}

bool looks_across_rows(const Query& query, const RelationName& relation) {
  const TableNames names(query.tree());
  Uses uses(names, relation);
  const auto searches_it = [&](const Json& node) {
    if (type_of(node) != "JOIN") {
      return class_of(node) == "SUBQUERY" && uses.count_in(member(node, "subquery")) > 0;
    }
    const std::string_view kind = text_of(node, "join_type");
    const bool is_positional = text_of(node, "ref_type") == "POSITIONAL";
    return (uses.count_in(node["left"]) > 0 && (kind == "RIGHT" || kind == "FULL" || is_positional)) ||
           (uses.count_in(node["right"]) > 0 &&
            ((kind != "INNER" && kind != "RIGHT") || is_positional || text_of(node, "ref_type") == "ASOF"));
  };
  return query.aggregates(relation) || matches_rows(query, relation, relation) || contains(query.tree(), searches_it);
}

std::string with_arrival(Session& session, const Query& query, const RelationName& relation, std::string_view column) {
  const RowTracer tracer(query, relation);
  std::set<std::size_t> selects;
  std::size_t number = 0;
  walk(query.tree(), [&](const Json& node) {
    if (type_of(node) == "SELECT_NODE" && tracer.reaches(node)) {
      selects.insert(number);
    }
    number += type_of(node) == "SELECT_NODE" ? 1 : 0;
    return true;
  });
  return append_to_select_lists(session, query.text(), selects, column);
}

RowFlow flow_of(const Query& query, const RelationName& relation) {
  const RowTracer tracer(query, relation);
  RowFlow flow{.may_find_no_match = !tracer.reaches(query.tree())};
  bool is_joined = false;
  walk(query.tree(), [&](const Json& node) {
    if (!tracer.reaches(node)) {
      return true;
    }
    const Json& condition = member(node, "where_clause");
    add_columns_read(condition, member(node, "from_table"), flow.filtered_columns);
    flow.may_find_no_match |= has(node, "sample") || contains(condition, looks_beyond_row);
    flow.is_expanded |= type_of(node) == "PIVOT" || contains_directly(member(node, "select_list"), is_unnest);
    if (type_of(node) == "JOIN") {
      is_joined = true;
      flow.may_find_no_match |= (tracer.reaches(node["left"]) && !keeps_rows(node, true)) ||
                                (tracer.reaches(node["right"]) && !keeps_rows(node, false));
    }
    return true;
  });
  flow.is_expanded |= is_joined;
  return flow;
}

bool lets_through(Session& session, const Query& query, const RelationName& relation, std::string_view column,
                  std::string_view value) {
  const auto blocks = [&](const Json& node) {
    const Json& condition = member(node, text_of(node, "join_type") == "INNER" ? "condition" : "where_clause");
    return !may_hold(session, condition, column, value);
  };
  return !RowTracer(query, relation).reaches(query.tree()) || RowTracer(query, relation, blocks).reaches(query.tree());
}

bool matches_rows(const Query& query, const RelationName& first, const RelationName& second) {
  const TableNames names(query.tree());
  Uses one(names, first);
  Uses other(names, second);
  const auto are_read_apart = [&](const Json& left, const Json& right) {
    return (one.count_in(left) > 0 && other.count_in(right) > 0) ||
           (other.count_in(left) > 0 && one.count_in(right) > 0);
  };
  return contains(query.tree(), [&](const Json& node) {
    const Json& from = member(node, "from_table");
    return (type_of(node) == "JOIN" && are_read_apart(node["left"], node["right"])) ||
           are_read_apart(from, member(node, "where_clause")) || are_read_apart(from, member(node, "select_list"));
  });
}

std::optional<std::string> constant_column(Session& session, const Query& query, std::string_view name) {
  for (Json item : member(query.tree()["node"], "select_list")) {
    if (equals_ignoring_case(text_of(item, "alias"), name) && is_constant(item) && !contains(item, reads_time)) {
      item.erase("alias");
      return expression_to_sql(session, item);
    }
  }
  return std::nullopt;
}

bool computes_from(const Query& query, std::string_view column) {
  const std::string name = to_lower(column);
  const auto names_it = [&](const Json& node) { return std::ranges::contains(column_path(node), name); };
  std::set<const Json*> passed_on;
  walk(query.tree(), [&](const Json& node) {
    for (const Json& entry : member(node, "select_list")) {
      if (names_it(entry) && column_path(entry).back() == name &&
          (text_of(entry, "alias").empty() || equals_ignoring_case(text_of(entry, "alias"), name))) {
        passed_on.insert(&entry);
      }
    }
    return true;
  });
  return contains(query.tree(), [&](const Json& node) { return names_it(node) && !passed_on.contains(&node); });
}

}  // namespace floeline::sql
