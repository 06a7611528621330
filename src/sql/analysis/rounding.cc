#include "sql/analysis/rounding.h"

#include <algorithm>
#include <set>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sql/syntax/functions.h"
#include "sql/syntax/syntax.h"

namespace floeline::sql {
namespace {

/// Adding n numbers in any order errs by at most n·ε times the sum of their magnitudes. `scale` is what that sum
/// comes to in the aggregate's own units, for arguments x and y.
struct Bound {
  std::string_view functions;
  std::string_view scale;
  /// Integers and decimals are added exactly.
  bool rounds_only_floats = false;
};

constexpr Bound kBounds[] = {
    {"sum", "sum(abs(x))", true},
    {"avg mean", "avg(abs(x))", true},
    {"fsum kahan_sum sumkahan", "sum(abs(x))"},
    {"favg regr_avgy", "avg(abs(x))"},
    {"regr_avgx", "avg(abs(y))"},
    {"sem stddev stddev_pop stddev_samp", "2 * max(abs(x))"},
    {"var_pop var_samp variance", "4 * max(abs(x)) * stddev_pop(x)"},
    {"covar_pop covar_samp", "2 * (max(abs(x)) * stddev_pop(y) + max(abs(y)) * stddev_pop(x))"},
    {"regr_sxy", "count(x) * (max(abs(x)) * stddev_pop(y) + max(abs(y)) * stddev_pop(x))"},
    {"regr_syy", "2 * count(x) * max(abs(x)) * stddev_pop(x)"},
    {"regr_sxx", "2 * count(y) * max(abs(y)) * stddev_pop(y)"},
    {"corr regr_r2", "4 * (max(abs(x)) / stddev_pop(x) + max(abs(y)) / stddev_pop(y))"},
    {"regr_slope", "(max(abs(x)) + 3 * max(abs(y)) * stddev_pop(x) / stddev_pop(y)) / stddev_pop(y)"},
    {"regr_intercept",
     "max(abs(x)) + max(abs(y)) * (max(abs(x)) + 3 * max(abs(y)) * stddev_pop(x) / stddev_pop(y)) / stddev_pop(y)"},
    {"skewness", "8 * (max(abs(x)) / stddev_pop(x)) ** 3"},
    {"kurtosis kurtosis_pop", "16 * (max(abs(x)) / stddev_pop(x)) ** 4"},
    {"entropy", "ln(count(x) + 1)"},
    {"product", "abs(product(x))"},
    {"geomean geometric_mean", "geomean(x) * (1 + avg(abs(ln(x))))"},
    {"wavg weighted_avg", "2 * max(abs(x)) * sum(abs(y)) / abs(sum(y))"},
};

const Bound* bound_for(const Json& node) {
  if (class_of(node) != "FUNCTION" && class_of(node) != "WINDOW") {
    return nullptr;
  }
  const std::string name = to_lower(text_of(node, "function_name"));
  const auto* found = std::ranges::find_if(
      kBounds, [&](const Bound& bound) { return std::ranges::contains(split(bound.functions, ' '), name); });
  return found == std::end(kBounds) || !has(node, "children") ? nullptr : found;
}

/// The casts make it bind for an aggregate of any type, and leave that type as it is.
Json moved(Session& session, const Json& call, const Bound& bound, int sign) {
  const std::string error = fmt::format("count(x) * 2.220446049250313e-16 * ({})", bound.scale);
  const std::string text = fmt::format(
      "SELECT CASE WHEN {0} AND isfinite({1}) THEN cast_to_type(TRY_CAST(value AS DOUBLE) + {2} * {1}, value) "
      "ELSE value END",
      bound.rounds_only_floats ? "typeof(value) = 'DOUBLE' AND typeof(min(argument)) IN ('FLOAT', 'DOUBLE')" : "true",
      error, sign);
  const Json as_double = parse_select(session, "SELECT TRY_CAST(argument AS DOUBLE)")["node"]["select_list"][0];
  Json expression = parse_select(session, text)["node"]["select_list"][0];
  rewrite(expression, [&](Json& node) {
    const std::string name = join(column_path(node));
    if (name == "x" || name == "y") {
      node = as_double;
      node["child"] = name == "x" ? call["children"].front() : call["children"].back();
    } else if (name == "argument") {
      node = call["children"].front();
    } else if (name == "value") {
      node = call;
      node["alias"] = "";
    } else if (is_aggregate(node)) {
      // It takes the call's FILTER, DISTINCT and window, and so sees the same rows.
      Json same_rows = call;
      same_rows.update({{"function_name", node["function_name"]}, {"children", node["children"]}, {"alias", ""}});
      node = std::move(same_rows);
    }
  });
  expression["alias"] = call["alias"];
  return expression;
}

/// A PIVOT allows only a bare aggregate, so this shifts each input value instead, by the bound for a sum of all rows.
Json with_moved_argument(Session& session, Json call, int sign, std::int64_t rows) {
  const std::string text = fmt::format(
      "SELECT CASE WHEN typeof(x) IN ('FLOAT', 'DOUBLE') THEN cast_to_type(TRY_CAST(x AS DOUBLE) + "
      "{} * abs(TRY_CAST(x AS DOUBLE)) * {} * 2.220446049250313e-16, x) ELSE x END",
      sign, rows);
  Json argument = parse_select(session, text)["node"]["select_list"][0];
  rewrite(argument, [&](Json& node) {
    if (class_of(node) == "COLUMN_REF") {
      node = call["children"].front();
    }
  });
  call["children"].front() = std::move(argument);
  return call;
}

}  // namespace

std::vector<std::string> with_rounding_errors(Session& session, const Query& query, std::int64_t source_rows) {
  std::set<Json> calls;
  const auto identity = [](Json call) {
    call.erase("alias");
    return without_layout(std::move(call));
  };
  walk(query.tree(), [&](const Json& node) {
    if (bound_for(node) != nullptr) {
      calls.insert(identity(node));
    }
    return true;
  });
  std::vector<std::string> selects;
  for (const Json& call : calls) {
    for (const int sign : {1, -1}) {
      Json tree = query.tree()["node"];
      std::set<const Json*> pivoted;
      walk(tree, [&](const Json& node) {
        walk(member(node, "aggregates"), [&](const Json& part) { return pivoted.insert(&part).second; });
        return true;
      });
      rewrite(tree, [&](Json& node) {
        if (const Bound* bound = bound_for(node); bound != nullptr && identity(node) == call) {
          node = pivoted.contains(&node) ? with_moved_argument(session, node, sign, source_rows)
                                         : moved(session, node, *bound, sign);
        }
      });
      selects.push_back(select_from_tree(tree));
    }
  }
  return selects;
}

}  // namespace floeline::sql
