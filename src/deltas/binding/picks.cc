#include "deltas/binding/picks.h"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "deltas/binding/binder.h"
#include "sql/syntax/syntax.h"

namespace floeline::deltas {

const Pick* find_pick(const Json& call) {
  constexpr Pick kOfGreatest = {.skips_nulls = true, .direction = "DESC NULLS LAST"};
  constexpr Pick kOfLeast = {.skips_nulls = true, .direction = "ASC NULLS LAST"};
  static const std::map<std::string_view, Pick> picks = {
      {"first", {}},
      {"arbitrary", {}},
      {"any_value", {.skips_nulls = true}},
      {"last", {.takes_last = true}},
      {"arg_max", kOfGreatest},
      {"argmax", kOfGreatest},
      {"max_by", kOfGreatest},
      {"arg_min", kOfLeast},
      {"argmin", kOfLeast},
      {"min_by", kOfLeast},
  };
  const auto found = picks.find(sql::text_of(call, "function_name"));
  return found != picks.end() && sql::member(call, "children").size() == (found->second.direction.empty() ? 1U : 2U)
             ? &found->second
             : nullptr;
}

std::optional<Expression> value_with_sort_key(Builder& builder, const Json& call) {
  const Pick& pick = *find_pick(call);
  std::vector<Json> trees = call["children"];
  std::vector<std::string> directions(trees.size() - 1, std::string(pick.direction));
  for (const Json& order : sql::member(sql::member(call, "order_bys"), "orders")) {
    trees.push_back(order["expression"]);
    directions.push_back(direction_of(order));
  }
  const std::vector<Output> operands = builder.typed(builder.print(trees));
  // DuckDB normalises intervals and zoned times before it sorts them.
  const auto is_unsuited = [](const Output& operand) {
    const Column& column = operand.column;
    return column.type.empty() || column.type == kNullType || column.is_kept_as_text() ||
           column.type.contains("TIMETZ");
  };
  if (directions.empty() || sql::has(call, "distinct") || std::ranges::any_of(operands, is_unsuited)) {
    return std::nullopt;
  }
  Expression keys;
  Expression is_taken{.sql = "TRUE"};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Expression& operand = operands[i].value;
    if (i > 0) {
      keys.sql += fmt::format("{}{}, '{}'", i > 1 ? ", " : "", operand, directions[i - 1]);
      keys.columns.insert_range(operand.columns);
    }
    if (pick.skips_nulls && i < call["children"].size()) {
      is_taken = compose("{} AND {} IS NOT NULL", is_taken, operand);
    }
  }
  return compose("CASE WHEN {} THEN struct_pack(key := create_sort_key{}, value := {}) END", is_taken, keys,
                 operands[0].value);
}

}  // namespace floeline::deltas
