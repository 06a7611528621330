#include "deltas/binding/binder.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "deltas/binding/as_written.h"
#include "deltas/binding/select_block.h"
#include "deltas/binding/set_operation.h"
#include "deltas/operators/limit.h"
#include "deltas/operators/partitioned.h"
#include "deltas/operators/scan.h"
#include "deltas/operators/select.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {

using sql::member;
using sql::text_of;
using sql::type_of;

namespace {

/// Calls a function at the end of a scope, however that is left.
class AtEnd {
 public:
  explicit AtEnd(std::function<void()> restore) : restore_(std::move(restore)) {}
  AtEnd(const AtEnd&) = delete;
  AtEnd& operator=(const AtEnd&) = delete;
  ~AtEnd() { restore_(); }

 private:
  std::function<void()> restore_;
};

}  // namespace

bool is_refusal(const Error& error) {
  return error.kind() == ErrorKind::Unsupported || error.kind() == ErrorKind::Config;
}

BoundQuery Binder::bind(const Json& node, const Names* outer) {
  Correlated bound = bind_correlated(node, outer, Purpose::Rows);
  if (!bound.conditions.empty()) {
    refuse("a subquery reads the outer row outside its own WHERE");
  }
  return std::move(bound.query);
}

Correlated Binder::bind_correlated(const Json& node, const Names* outer, Purpose purpose) {
  try {
    return bind_node(node, outer, purpose);
  } catch (const Error& error) {
    if (!is_refusal(error)) {
      throw;
    }
    try {
      return {.query = as_written(node)};
    } catch (const Error& later) {
      if (!is_refusal(later)) {
        throw;
      }
    }
    throw;
  }
}

Correlated Binder::bind_node(const Json& node, const Names* outer, Purpose purpose) {
  const AtEnd scope([this, count = ctes_.size()] { ctes_.resize(count); });
  for (const Json& entry : member(member(node, "cte_map"), "map")) {
    ctes_.push_back({entry});
  }
  if (!modifier_of(node, "LIMIT_PERCENT_MODIFIER").is_null()) {
    refuse("its LIMIT is a percentage");
  }
  if (type_of(node) == "SET_OPERATION_NODE") {
    return {.query = bind_set_operation(*this, node, outer)};
  }
  if (type_of(node) != "SELECT_NODE") {
    refuse("it is recursive");
  }
  return bind_select(*this, node, outer, purpose);
}

BoundQuery Binder::bind_table(const Json& table) {
  const sql::RelationName name = sql::relation_name(table);
  for (std::size_t place = ctes_.size(); place-- > 0 && name.qualifier.empty();) {
    if (equals_ignoring_case(text_of(ctes_[place].entry, "key"), name.name)) {
      return bind_cte(place);
    }
  }
  return scan(name);
}

BoundQuery Binder::bind_cte(std::size_t place) {
  if (const std::optional<BoundQuery>& first = ctes_[place].bound) {
    // A later use has columns of its own, so that the two can be joined.
    BoundQuery again = *first;
    std::vector<Output> outputs;
    for (Column& column : again.columns) {
      outputs.push_back({builder.new_column_like(column), expression_of(column)});
      column = outputs.back().column;
    }
    again.rows = make_select({first->rows}, {}, std::move(outputs));
    return again;
  }
  const Json definition = ctes_[place].entry["value"];
  std::optional<BoundQuery> bound;
  {
    // It sees only the CTEs before it.
    std::deque<Cte> later(ctes_.begin() + static_cast<std::ptrdiff_t>(place), ctes_.end());
    ctes_.resize(place);
    const AtEnd scope([&] { ctes_.append_range(later); });
    bound = bind(definition["query"]["node"], nullptr);
  }
  for (std::size_t i = 0; i < std::min(member(definition, "aliases").size(), bound->names.size()); ++i) {
    bound->names[i] = definition["aliases"][i];
  }
  return ctes_[place].bound.emplace(std::move(*bound));
}

BoundQuery Binder::scan(const sql::RelationName& name) {
  const auto source =
      std::ranges::find_if(sources_, [&](const SourceReader& one) { return one.input.relation().matches(name); });
  if (source == sources_.end()) {
    refuse(fmt::format("it reads {}, which is no source", printable(name.to_string())));
  }
  BoundQuery query;
  query.columns = builder.new_columns_of("FROM " + name.to_sql(), &query.names);
  query.rows = make_scan(*source, query.columns);
  return query;
}

BoundQuery Binder::as_written(Json node) {
  for (const Cte& cte : ctes_ | std::views::reverse) {
    const auto names_it = [&](const Json& table) {
      return equals_ignoring_case(text_of(table, "table_name"), text_of(cte.entry, "key"));
    };
    if (sql::contains(node, names_it)) {
      node = sql::select_node(sql::star_of(""), {{"type", "SUBQUERY"}, {"subquery", {{"node", std::move(node)}}}});
      node["cte_map"]["map"].push_back(cte.entry);
    }
  }
  return bind_as_written(builder, std::move(node), [this](const sql::RelationName& name) { return scan(name); });
}

void Binder::limit(BoundQuery& query, const Json& node, const Expression& order) {
  const std::optional<std::int64_t> count = limit_of(node, "limit");
  const std::int64_t offset = limit_of(node, "offset").value_or(0);
  if (count.value_or(0) <= 0 || offset < 0) {
    refuse("it has an OFFSET with no LIMIT, or a LIMIT of 0");
  }
  query.rows = make_limit(query.rows, {.order = order}, *count + offset);
  if (offset > 0) {
    query.rows = make_partitioned(query.rows,
                                  {.name = "offset",
                                   .outputs = passing_on(query.rows->columns),
                                   .clauses = {fmt::format("ORDER BY {} OFFSET {}", order.sql, offset), order.columns},
                                   .is_deterministic = true});
  }
  note_limit(node, query);
}

const Json& modifier_of(const Json& node, std::string_view type) {
  const Json& modifiers = member(node, "modifiers");
  const auto found = std::ranges::find(modifiers, type, type_of);
  return found == modifiers.end() ? member(node, "") : *found;
}

std::string direction_of(const Json& order) {
  return fmt::format("{} {}", type_of(order) == "DESCENDING" ? "DESC" : "ASC",
                     text_of(order, "null_order") == "NULLS FIRST" ? "NULLS FIRST" : "NULLS LAST");
}

Expression sort_key(const Column& column, const Json& order) { return compose("{} {}", column, direction_of(order)); }

std::optional<std::int64_t> limit_of(const Json& node, std::string_view part) {
  const Json& given = member(modifier_of(node, "LIMIT_MODIFIER"), part);
  const Json& value = member(member(given, "value"), "value");
  if (!given.is_null() && !(text_of(member(member(given, "value"), "type"), "id") == "INTEGER" && value.is_number())) {
    refuse("its LIMIT is not a plain number");
  }
  return given.is_null() ? std::nullopt : std::optional(value.get<std::int64_t>());
}

}  // namespace floeline::deltas
