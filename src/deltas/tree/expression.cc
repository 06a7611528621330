#include "deltas/tree/expression.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/text.h"

namespace floeline::deltas {

Expression expression_of(const Column& column) { return {.sql = column.name(), .columns = {column}, .column = column}; }

Expression expression_of(const Match& match) {
  Expression equality = compose("{} {} {}", match.left, match.nulls_match ? "IS NOT DISTINCT FROM" : "=", match.right);
  equality.match = match;
  return equality;
}

Expression null_like(const Column& column) {
  return {.sql = column.type == kNullType ? "NULL" : fmt::format("CAST(NULL AS {})", column.type)};
}

std::vector<Output> passing_on(const Columns& columns) {
  std::vector<Output> outputs;
  for (const Column& column : columns) {
    outputs.push_back({column, expression_of(column)});
  }
  return outputs;
}

Columns columns_of(const std::vector<Output>& outputs) {
  Columns columns;
  std::ranges::transform(outputs, std::back_inserter(columns), &Output::column);
  return columns;
}

Columns concatenate(Columns first, const Columns& second) {
  for (const Column& column : second) {
    if (!std::ranges::contains(first, column)) {
      first.push_back(column);
    }
  }
  return first;
}

bool is_within(const ColumnSet& some, const Columns& all) {
  return std::ranges::all_of(some, [&](const Column& column) { return std::ranges::contains(all, column); });
}

Expression list_of(const Columns& columns) {
  return {.sql = fmt::format("{}", fmt::join(columns, ", ")), .columns = {columns.begin(), columns.end()}};
}

Expression total_order(const std::vector<Expression>& keys, const Columns& columns) {
  Expression order;
  std::vector<std::string> items;
  for (const Expression& key : keys) {
    if (!key.sql.empty()) {
      items.push_back(key.sql);
      order.columns.insert_range(key.columns);
    }
  }
  for (const Column& column : columns) {
    if (order.columns.insert(column).second) {
      items.push_back(column.name());
    }
  }
  order.sql = join(items);
  return order;
}

std::vector<std::string> distinctions(const Columns& columns) {
  std::vector<std::string> items;
  for (const Column& column : columns) {
    if (!column.is_exact) {
      items.push_back(column.is_floating() ? fmt::format("signbit({})", column) : fmt::format("{}::VARCHAR", column));
    }
  }
  return items;
}

std::string strict_order(const Expression& keys, const Columns& columns) {
  std::vector<std::string> items = distinctions(columns);
  items.insert(items.begin(), total_order({keys}, columns).sql);
  return join(items);
}

std::string select_list(const Columns& columns) { return select_list(passing_on(columns)); }

std::string select_list(const std::vector<Output>& outputs) {
  std::vector<std::string> items;
  for (const auto& [column, value] : outputs) {
    items.push_back(value.sql == column.name() ? value.sql : fmt::format("{} AS {}", value.sql, column));
  }
  return items.empty() ? "TRUE AS _none" : join(items);
}

std::string all_of(const std::vector<Expression>& conditions) {
  return conditions.empty() ? "TRUE" : fmt::format("{}", fmt::join(conditions, " AND "));
}

}  // namespace floeline::deltas
