#include "deltas/binding/windows.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "deltas/binding/binder.h"
#include "deltas/operators/partitioned.h"
#include "deltas/operators/row_number.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

using sql::text_of;

/// Whether it always gives the same values for the same rows, once its ties are broken.
bool is_deterministic(const Json& window, const Output& output) {
  constexpr std::array kRanks = {"rank", "rank_dense", "dense_rank", "percent_rank", "cume_dist"};
  constexpr std::array kAggregates = {"count", "count_star", "sum", "avg", "min", "max"};
  const std::string_view name = text_of(window, "function_name");
  const bool has_ties_broken = takes_tie_breakers(window);
  if (std::ranges::contains(kRanks, name) || (has_ties_broken && sql::type_of(window) != "WINDOW_AGGREGATE")) {
    return !sql::has(window, "arg_orders");
  }
  const bool counts_rows = text_of(window, "start").ends_with("_ROWS") || text_of(window, "end").ends_with("_ROWS");
  // Only an average of integers or decimals is inexact in its result alone.
  const bool is_exact =
      std::ranges::all_of(output.value.columns, &Column::is_exact) &&
      (output.column.is_exact || (name == "avg" && sql::class_of(window["children"][0]) == "COLUMN_REF"));
  return std::ranges::contains(kAggregates, name) && (has_ties_broken || !counts_rows) && is_exact;
}

/// Has the windows that need it go on to order their rows by one more column.
std::optional<Partitioning::Ties> add_tie_breakers(Builder& builder, std::vector<Json>& windows) {
  if (std::ranges::none_of(windows, takes_tie_breakers)) {
    return std::nullopt;
  }
  const Column column = builder.new_column("BOOLEAN", /*is_exact=*/true);
  std::set<Json> orders;
  for (Json& window : windows) {
    if (takes_tie_breakers(window)) {
      orders.insert(Json::array({sql::member(window, "partitions"), sql::member(window, "orders")}));
      add_tie_breaker(window, Builder::reference_to(column));
    }
  }
  return Partitioning::Ties{.column = column, .numbers_copies = orders.size() > 1};
}

Column add_row_number(Builder& builder, OperatorPtr& rows, const Json& window) {
  Ranking ranking{.partition = concatenate({}, builder.compute(rows, window.value("partitions", std::vector<Json>())))};
  std::vector<Expression> keys;
  for (const Json& order : sql::member(window, "orders")) {
    keys.push_back(sort_key(builder.compute(rows, std::vector<Json>(1, order["expression"]))[0], order));
  }
  ranking.order = total_order(keys, {});
  const Column number = builder.new_column("BIGINT", /*is_exact=*/true);
  rows = make_row_number(rows, std::move(ranking), number);
  return number;
}

}  // namespace

Columns add_windows(Builder& builder, OperatorPtr& rows, std::vector<Json> windows) {
  if (windows.size() == 1 && sql::type_of(windows[0]) == "WINDOW_ROW_NUMBER" && !sql::has(windows[0], "arg_orders")) {
    return {add_row_number(builder, rows, windows[0])};
  }
  std::vector<Json> shared = windows.front().value("partitions", std::vector<Json>());
  const std::optional<Partitioning::Ties> ties = add_tie_breakers(builder, windows);
  const std::vector<Output> outputs = builder.typed(builder.print(windows));
  bool are_deterministic = true;
  for (std::size_t i = 0; i < windows.size(); ++i) {
    std::erase_if(shared,
                  [&](const Json& key) { return !std::ranges::contains(sql::member(windows[i], "partitions"), key); });
    are_deterministic &= is_deterministic(windows[i], outputs[i]);
  }
  const Columns key = builder.compute(rows, shared);
  std::vector<Output> all = passing_on(rows->columns);
  all.append_range(outputs);
  rows = make_partitioned(rows, {.name = "window",
                                 .outputs = std::move(all),
                                 .key = concatenate({}, key),
                                 .is_deterministic = are_deterministic,
                                 .ties = ties});
  return columns_of(outputs);
}

}  // namespace floeline::deltas
