#include "deltas/binding/windows.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "deltas/operators/partitioned.h"
#include "deltas/operators/select.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {
namespace {

using sql::text_of;

/// Whether it gives the same values whichever way ties are ordered and sums are grouped.
bool is_deterministic(const Json& window, const Output& output) {
  constexpr std::array kRanks = {"rank", "rank_dense", "dense_rank", "percent_rank", "cume_dist"};
  constexpr std::array kAggregates = {"count", "count_star", "sum", "avg", "min", "max"};
  const std::string_view name = text_of(window, "function_name");
  if (std::ranges::contains(kRanks, name)) {
    return !sql::has(window, "arg_orders");
  }
  const bool counts_rows = text_of(window, "start").ends_with("_ROWS") || text_of(window, "end").ends_with("_ROWS");
  // Only an average of integers or decimals is inexact in its result alone.
  const bool is_exact =
      std::ranges::all_of(output.value.columns, &Column::is_exact) &&
      (output.column.is_exact || (name == "avg" && sql::class_of(window["children"][0]) == "COLUMN_REF"));
  return std::ranges::contains(kAggregates, name) && !counts_rows && is_exact;
}

void add_partitioned(OperatorPtr& rows, const std::vector<Output>& windows, const Columns& key, bool is_deterministic) {
  std::vector<Output> outputs = passing_on(rows->columns);
  outputs.append_range(windows);
  rows = make_partitioned(rows, {.name = "window",
                                 .outputs = std::move(outputs),
                                 .key = concatenate({}, key),
                                 .is_deterministic = is_deterministic});
}

}  // namespace

Columns add_windows(Builder& builder, OperatorPtr& rows, const std::vector<Json>& windows) {
  std::vector<Json> shared = windows.front().value("partitions", std::vector<Json>());
  const std::vector<Output> outputs = builder.typed(builder.print(windows));
  bool are_deterministic = true;
  for (std::size_t i = 0; i < windows.size(); ++i) {
    std::erase_if(shared,
                  [&](const Json& key) { return !std::ranges::contains(sql::member(windows[i], "partitions"), key); });
    are_deterministic &= is_deterministic(windows[i], outputs[i]);
  }
  const Columns key = builder.compute(rows, shared);
  add_partitioned(rows, outputs, key, are_deterministic);
  return columns_of(outputs);
}

void keep_first_rows(Builder& builder, OperatorPtr& rows, const Columns& partition, const Expression& order,
                     std::int64_t count) {
  const Column number = builder.new_column("BIGINT", /*is_exact=*/true);
  Expression window{fmt::format("row_number() OVER (PARTITION BY {} ORDER BY {})", list_of(partition).sql, order.sql),
                    order.columns};
  window.columns.insert_range(partition);
  add_partitioned(rows, {{number, window}}, partition, std::ranges::all_of(order.columns, &Column::is_exact));
  rows = make_join({rows}, {compose("{} <= {}", number, count)});
}

}  // namespace floeline::deltas
