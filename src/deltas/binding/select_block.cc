#include "deltas/binding/select_block.h"

#include <algorithm>

#include "deltas/binding/aggregation.h"
#include "deltas/binding/from_clause.h"
#include "deltas/binding/joins.h"
#include "deltas/binding/select_list.h"
#include "deltas/binding/windows.h"
#include "deltas/operators/limit.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

using sql::class_of;
using sql::has;
using sql::member;
using sql::text_of;
using sql::type_of;

bool is_window(const Json& node) { return class_of(node) == "WINDOW"; }

std::optional<std::size_t> place_of(const Json& node, const std::vector<Json>& trees) {
  const auto found =
      node.contains("alias") ? std::ranges::find(trees, without_alias(node)) : std::ranges::find(trees, node);
  return found == trees.end() ? std::nullopt : std::optional<std::size_t>(found - trees.begin());
}

/// The outermost nodes that are wanted, each once.
std::vector<Json> collect(const Json& tree, const std::function<bool(const Json&)>& is_wanted) {
  std::vector<Json> found;
  sql::walk(tree, [&](const Json& node) {
    if (is_wanted(node) && !place_of(node, found)) {
      found.push_back(without_alias(node));
    }
    return !is_wanted(node);
  });
  return found;
}

/// Replaces each of `trees` by its column, wherever it is outermost.
void substitute(Json& tree, const std::vector<Json>& trees, const Columns& columns) {
  visit_expressions(tree, [&](Json& node) {
    const std::optional<std::size_t> place = place_of(node, trees);
    if (place) {
      replace_node(node, Builder::reference_to(columns[*place]));
    }
    return !place;
  });
}

class SelectBinder {
 public:
  SelectBinder(Binder& binder, const Json& select, const Names* outer, Purpose purpose)
      : binder_(binder),
        builder_(binder.builder),
        select_(select),
        purpose_(purpose),
        resolver_(binder),
        from_(bind_from(binder, resolver_, select["from_table"], outer)),
        is_ordered_(from_.is_ordered) {}

  Correlated bind() {
    const bool is_grouped = sql::is_grouped(select_);
    const bool wants_no_columns = purpose_ == Purpose::Existence && !is_grouped && !has(select_, "qualify") &&
                                  limit_of(select_, "limit").value_or(1) > 0 && !limit_of(select_, "offset") &&
                                  !sql::contains(select_["select_list"], sql::is_unnest);
    SelectList items(select_, from_.names, resolver_);
    bind_where(items);
    if (wants_no_columns) {
      result_.query.rows = rows_;
      return std::move(result_);
    }
    resolve_later_clauses(items);
    if (is_grouped) {
      group(items);
    }
    if (!result_.value && !result_.aggregate) {
      filter_by(later_["having"]);
      bind_windows();
      filter_by(later_["qualify"]);
      project();
    }
    result_.query.rows = rows_;
    result_.query.names = items.names();
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool is_correlated() const { return !result_.conditions.empty(); }
  [[nodiscard]] bool has_limit() const { return !modifier_of(select_, "LIMIT_MODIFIER").is_null(); }
  [[nodiscard]] const Json& distinct_modifier() const { return modifier_of(select_, "DISTINCT_MODIFIER"); }
  [[nodiscard]] const Json& orders() const { return member(modifier_of(select_, "ORDER_MODIFIER"), "orders"); }

  /// For a step whose result depends on the order in which rows reach it.
  void require_no_order() const {
    if (is_ordered_) {
      refuse("it relies on the order in which rows come");
    }
  }

  /// For a step that combines rows, which must then be done for each key of the outer row.
  void require_no_residual() const {
    if (result_.has_residual) {
      refuse("a subquery groups or limits rows that it compares with the outer row by other than equality");
    }
  }

  void bind_where(SelectList& items) {
    From from = from_;
    from.conditions.append_range(
        split_condition(resolver_.resolve(member(select_, "where_clause"), from_.names, items.aliases())));
    const Columns own = from.columns();
    std::erase_if(from.conditions, [&](const Json& condition) {
      const bool reads_outer_row = !is_within(resolver_.columns_read_by(condition), own);
      if (reads_outer_row) {
        result_.conditions.push_back(condition);
      }
      return reads_outer_row;
    });
    rows_ = std::move(from).join(builder_, resolver_);
    for (Json& condition : result_.conditions) {
      if (has_subquery(condition)) {
        refuse("a subquery reads a row from two levels further out");
      }
      const auto is_own = [&](const Column& column) { return std::ranges::contains(own, column); };
      if (std::ranges::any_of(builder_.columns_in(condition), is_own) && !make_key_of(condition, own)) {
        result_.has_residual = true;
      }
    }
  }

  /// If the condition equates something of its own rows with something of the outer row, the former becomes a key.
  bool make_key_of(Json& condition, const Columns& own) {
    if (type_of(condition) != "COMPARE_EQUAL" && type_of(condition) != "COMPARE_NOT_DISTINCT_FROM") {
      return false;
    }
    const bool is_left_own = is_within(builder_.columns_in(condition["left"]), own);
    Json& inner = condition[is_left_own ? "left" : "right"];
    const Expression outer = builder_.print(std::vector<Json>(1, condition[is_left_own ? "right" : "left"]))[0];
    if (!is_within(builder_.columns_in(inner), own) ||
        std::ranges::any_of(outer.columns, [&](const Column& column) { return std::ranges::contains(own, column); })) {
      return false;
    }
    const Column key = builder_.compute(rows_, std::vector<Json>(1, inner))[0];
    if (!key.compares_like(outer.column ? *outer.column : builder_.typed({outer})[0].column)) {
      return false;
    }
    inner = Builder::reference_to(key);
    keys_ = concatenate(std::move(keys_), {key});
    return true;
  }

  /// All that is evaluated after grouping. An ORDER BY matters only if it decides which rows are kept.
  void resolve_later_clauses(SelectList& items) {
    for (const char* clause : {"items", "orders", "distinct_on"}) {
      later_[clause] = Json::array();
    }
    for (std::size_t i = 0; i < items.size(); ++i) {
      later_["items"].push_back(items.at(i));
    }
    later_["qualify"] = resolver_.resolve(member(select_, "qualify"), from_.names, items.aliases());
    for (const Json& target : member(distinct_modifier(), "distinct_on_targets")) {
      for (Json& resolved : items.resolve_order(target)) {
        later_["distinct_on"].push_back(std::move(resolved));
      }
    }
    for (const Json& order : has_limit() || !later_["distinct_on"].empty() ? orders() : member(select_, "")) {
      for (Json& resolved : items.resolve_order(order["expression"])) {
        later_["orders"].push_back(std::move(resolved));
        directions_.push_back(&order);
      }
    }
  }

  std::vector<Json> resolve_groups(SelectList& items) {
    std::vector<Json> groups;
    for (const Json& expression : member(select_, "group_expressions")) {
      groups.push_back(items.resolve_group(expression));
    }
    for (const Json& item : groups_by_all() ? later_["items"] : member(select_, "")) {
      if (has_subquery(item) || sql::contains(item, is_window) || sql::contains(item, sql::is_unnest)) {
        refuse("it has GROUP BY ALL with a subquery, a window or UNNEST");
      }
      if (!sql::contains(item, sql::is_aggregate) && !builder_.columns_in(item).empty()) {
        groups.push_back(item);
      }
    }
    return groups;
  }

  [[nodiscard]] bool groups_by_all() const { return text_of(select_, "aggregate_handling") == "FORCE_AGGREGATES"; }

  /// Under GROUP BY ALL, DuckDB also groups by each column that HAVING reads, even through the alias of an expression.
  void require_plain_keys_in_having(const std::vector<Json>& groups) const {
    const auto is_operand = [](const Json& node) {
      return sql::is_aggregate(node) || class_of(node) == "COLUMN_REF" || class_of(node) == "SUBQUERY";
    };
    for (const Json& operand : collect(later_["having"], is_operand)) {
      for (const Column& column : sql::is_aggregate(operand) ? ColumnSet() : resolver_.columns_read_by(operand)) {
        if (!place_of(Builder::reference_to(column), groups)) {
          refuse("it has GROUP BY ALL, and HAVING reads a column that is no key");
        }
      }
    }
  }

  Grouping grouping_of(const Columns& groups) {
    Grouping grouping{.keys = concatenate(concatenate({}, groups), keys_)};
    for (const Json& places : member(select_, "group_sets")) {
      ColumnSet set(keys_.begin(), keys_.end());
      for (const Json& place : places) {
        set.insert(groups.at(place));
      }
      if (std::ranges::contains(grouping.sets, set) || (places.empty() && is_correlated())) {
        refuse("it has a grouping set twice, or an empty one in a correlated subquery");
      }
      grouping.sets.push_back(std::move(set));
    }
    if (grouping.sets.size() <= 1) {
      return Grouping::by(grouping.keys);
    }
    grouping.set_id = builder_.new_column("BIGINT", /*is_exact=*/true);
    return grouping;
  }

  std::vector<Json> with_subqueries_joined(std::vector<Json> trees) {
    for (Json& tree : trees) {
      resolver_.join_subqueries(rows_, tree);
    }
    return trees;
  }

  void group(SelectList& items) {
    std::vector<Json> trees = resolve_groups(items);
    Aliases aliases = items.aliases();
    aliases.shadows = [&](const Json& column) { return !place_of(column, trees); };
    later_["having"] = resolver_.resolve(member(select_, "having"), from_.names, aliases);
    if (groups_by_all()) {
      require_plain_keys_in_having(trees);
    }

    const bool is_global = trees.empty();
    const std::vector<Json> calls = collect(later_, sql::is_aggregate);
    if (result_.has_residual && is_global && is_just_value() && can_repeat(calls)) {
      result_.aggregate = builder_.print(later_["items"].get<std::vector<Json>>())[0];
      return;
    }
    require_no_residual();

    Columns columns = builder_.compute(rows_, with_subqueries_joined(trees));
    const Grouping grouping = grouping_of(columns);
    const std::vector<Json> joined_calls = with_subqueries_joined(calls);
    const Aggregated aggregated = aggregate(builder_, rows_, grouping, joined_calls);
    if (std::ranges::any_of(calls, follows_row_order)) {
      require_no_order();
    }
    rows_ = aggregated.rows;
    is_ordered_ = false;
    trees.append_range(calls);
    columns.append_range(aggregated.values);
    substitute(later_, trees, columns);
    grouped_trees_ = std::move(trees);
    grouped_columns_ = std::move(columns);
    bind_grouping_functions(grouping);
    if (is_global && is_correlated()) {
      keep_value(calls, aggregated);
    }
  }

  void bind_grouping_functions(const Grouping& grouping) {
    const std::vector<Json> calls =
        collect(later_, [](const Json& node) { return type_of(node) == "GROUPING_FUNCTION"; });
    std::vector<Expression> values;
    for (const Json& call : calls) {
      Expression bits{.sql = "0::BIGINT"};
      for (const Json& argument : call["children"]) {
        const auto key = std::ranges::find(grouping.keys, builder_.column_in(argument));
        if (key == grouping.keys.end()) {
          refuse("it is not plain which key GROUPING() names");
        }
        if (grouping.set_id) {
          bits = compose("{} * 2 + (({} >> {}) & 1)", bits, *grouping.set_id, grouping.keys.end() - key - 1);
        }
      }
      values.push_back(std::move(bits));
    }
    substitute(later_, calls, builder_.compute(rows_, values));
  }

  [[nodiscard]] bool is_just_value() const {
    return purpose_ == Purpose::Value && later_["items"].size() == 1 && later_["having"].is_null() &&
           later_["qualify"].is_null() && !has(select_, "modifiers") && !has_subquery(later_) &&
           !sql::contains(later_, is_window) && !sql::contains(later_, sql::is_unnest);
  }

  /// Whether the aggregates can be worked out for each outer row, before and after a change, with nothing stored.
  bool can_repeat(const std::vector<Json>& calls) {
    return !calls.empty() && is_within(builder_.columns_in(later_), rows_->columns) &&
           std::ranges::all_of(calls, [&](const Json& call) { return is_repeatable(builder_, call); });
  }

  /// An outer row whose key has no group still gets a value: that of no rows, where a count is 0 and the rest are NULL.
  void keep_value(const std::vector<Json>& calls, const Aggregated& aggregated) {
    if (!is_just_value() || !aggregated.is_of_parts) {
      refuse("a correlated subquery has an aggregate of all its rows, and is not just its value");
    }
    Json& value = result_.value.emplace(later_["items"][0]);
    visit_expressions(value, [&](Json& node) {
      const auto call = std::ranges::find(aggregated.values, builder_.column_in(node));
      if (call == aggregated.values.end()) {
        return true;
      }
      if (const std::string_view name = text_of(calls[call - aggregated.values.begin()], "function_name");
          name == "count" || name == "count_star") {
        replace_node(node, {{"class", "OPERATOR"},
                            {"type", "OPERATOR_COALESCE"},
                            {"children", {without_alias(node), sql::integer_constant(0)}}});
      }
      return false;
    });
  }

  void filter_by(Json& condition) {
    if (!condition.is_null()) {
      rows_ = From{.items = {rows_}, .conditions = split_condition(condition)}.join(builder_, resolver_);
      condition = nullptr;
    }
  }

  void bind_windows() {
    const std::vector<Json> windows = collect(later_, is_window);
    if (windows.empty()) {
      return;
    }
    if (std::ranges::any_of(windows, follows_row_order)) {
      require_no_order();
    }
    if (is_correlated()) {
      refuse("a correlated subquery has a window");
    }
    substitute(later_, windows, add_windows(builder_, rows_, with_subqueries_joined(windows)));
    TieBreakers& ties = binder_.ties[select_["number"]];
    ties.window = rows_;
    ties.spellings = spell_columns(from_.names, grouped_trees_, grouped_columns_);
  }

  void project() {
    resolver_.join_subqueries(rows_, later_);
    std::vector<Json> trees;
    for (const char* clause : {"items", "orders", "distinct_on"}) {
      trees.append_range(later_[clause]);
    }
    const Columns columns = builder_.compute(rows_, trees);
    const auto orders_begin = columns.begin() + std::ssize(later_["items"]);
    const auto orders_end = orders_begin + std::ssize(later_["orders"]);
    BoundQuery& query = result_.query;
    query.columns = {columns.begin(), orders_begin};
    is_ordered_ |= sql::contains(later_, sql::is_unnest);
    query.is_ordered = is_ordered_ || !orders().empty();
    std::vector<Expression> sort_keys;
    for (auto column = orders_begin; column != orders_end; ++column) {
      sort_keys.push_back(sort_key(*column, *directions_[sort_keys.size()]));
    }
    const Expression order = total_order(sort_keys, query.columns);
    remove_duplicates({orders_end, columns.end()}, order);
    if (has_limit()) {
      limit(order);
    }
  }

  void remove_duplicates(const Columns& distinct_on, const Expression& order) {
    if (distinct_modifier().is_null() || (distinct_on.empty() && purpose_ == Purpose::Membership && !has_limit())) {
      return;
    }
    require_no_residual();
    if (!distinct_on.empty()) {
      if (orders().empty()) {
        require_no_order();
      }
      rows_ = make_limit(rows_, {concatenate(keys_, distinct_on), order}, 1);
      binder_.note_limit(select_, result_.query);
    } else if (is_within(order.columns, result_.query.columns)) {
      rows_ = distinct(builder_, rows_, concatenate(keys_, result_.query.columns));
    } else {
      refuse("it has DISTINCT, and is ordered by something that it does not select");
    }
  }

  void limit(const Expression& order) {
    if (orders().empty()) {
      require_no_order();
    }
    const Columns& columns = result_.query.columns;
    if (result_.has_residual && purpose_ == Purpose::Value && columns.size() == 1 && limit_of(select_, "limit") == 1 &&
        !limit_of(select_, "offset")) {
      result_.aggregate = {fmt::format("first({} ORDER BY {})", columns[0], strict_order(order, columns)),
                           order.columns};
      binder_.note_limit(select_, result_.query);
      binder_.has_chosen_row = true;
      return;
    }
    require_no_residual();
    if (keys_.empty()) {
      result_.query.rows = rows_;
      binder_.limit(result_.query, select_, order);
      rows_ = result_.query.rows;
    } else if (const std::optional<std::int64_t> count = limit_of(select_, "limit");
               count > 0 && !limit_of(select_, "offset")) {
      rows_ = make_limit(rows_, {keys_, order}, *count);
      binder_.note_limit(select_, result_.query);
    } else {
      refuse("a correlated subquery has an OFFSET, or a LIMIT of 0");
    }
  }

  Binder& binder_;
  Builder& builder_;
  const Json& select_;
  Purpose purpose_;
  Resolver resolver_;
  const From from_;
  OperatorPtr rows_;
  bool is_ordered_;
  /// What grouping has worked out, and the columns that hold it.
  std::vector<Json> grouped_trees_;
  Columns grouped_columns_;
  /// Its own columns that equal something of the outer row.
  Columns keys_;
  /// By clause. Each step puts its columns in the place of what it has worked out.
  Json later_ = Json::object();
  /// The entry of ORDER BY for each of `later_["orders"]`.
  std::vector<const Json*> directions_;
  Correlated result_;
};

}  // namespace

Correlated bind_select(Binder& binder, const Json& select, const Names* outer, Purpose purpose) {
  return SelectBinder(binder, select, outer, purpose).bind();
}

}  // namespace floeline::deltas
