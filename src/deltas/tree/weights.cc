#include "deltas/tree/weights.h"

#include <algorithm>

#include "base/text.h"

namespace floeline::deltas {

const Column& weight() {
  static const Column column{.id = 0, .type = "INTEGER", .is_exact = true};
  return column;
}

Columns with_weight(Columns columns) { return concatenate(std::move(columns), {weight()}); }

std::string weighing(int value, const std::string& rows, const Columns& columns) {
  return rows.empty() ? "" : fmt::format("SELECT {}, {} AS {} FROM ({})", select_list(columns), value, weight(), rows);
}

std::string in_both_versions(const std::string& rows) {
  return fmt::format("SELECT *, unnest([{}, {}]) AS {} FROM ({})", kOld, kNew, weight(), rows);
}

std::string version_of(int value, const std::string& weighted, const Columns& columns) {
  return fmt::format("SELECT {} FROM ({}) WHERE {} = {}", select_list(columns), weighted, weight(), value);
}

std::string union_all(const std::vector<std::string>& parts, const Columns& columns) {
  std::vector<std::string> selects;
  for (const std::string& part : parts) {
    if (!part.empty()) {
      selects.push_back(fmt::format("SELECT {} FROM ({})", select_list(columns), part));
    }
  }
  return join(selects, " UNION ALL ");
}

std::string net(const std::string& weighted, const Columns& columns) {
  std::vector<std::string> groups;
  std::ranges::transform(columns, std::back_inserter(groups), &Column::name);
  groups.append_range(distinctions(columns));
  return fmt::format(
      "SELECT {0}, sign(_sum)::INTEGER AS {1} FROM (SELECT *, unnest(range(abs(_sum))) FROM "
      "(SELECT {0}, sum({1})::BIGINT AS _sum FROM ({2}) GROUP BY {3}) WHERE _sum <> 0)",
      select_list(columns), weight(), weighted, groups.empty() ? "()" : join(groups));
}

std::string net_rows(const std::string& weighted, const Columns& columns) {
  return version_of(kNew, net(weighted, columns), columns);
}

std::string matching(const std::string& rows, const std::string& others, const std::vector<Match>& matches,
                     std::string_view kind) {
  std::vector<Expression> tests;
  for (const auto& [left, right, nulls_match] : matches) {
    tests.push_back(compose("l.{} {} r.{}", left, nulls_match ? "IS NOT DISTINCT FROM" : "=", right));
  }
  return fmt::format("SELECT l.* FROM ({}) AS l {} JOIN ({}) AS r ON {}", rows, kind, others, all_of(tests));
}

std::vector<Match> same_values(const Columns& columns) {
  std::vector<Match> matches;
  for (const Column& column : columns) {
    matches.push_back({column, column, /*nulls_match=*/true});
  }
  return matches;
}

}  // namespace floeline::deltas
