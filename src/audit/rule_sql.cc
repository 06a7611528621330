#include "audit/rule_sql.h"

#include "base/text.h"

namespace floeline::audit {
namespace {

using sql::quote_identifier;

/// Formats `pattern` with each quoted name, and joins the results.
std::string for_each(std::span<const std::string> names, fmt::format_string<std::string> pattern,
                     std::string_view separator) {
  std::vector<std::string> parts;
  for (const std::string& name : names) {
    parts.push_back(fmt::format(pattern, quote_identifier(name)));
  }
  return join(parts, separator);
}

std::string columns_equal(std::string_view left, std::span<const std::string> left_columns, std::string_view right,
                          std::span<const std::string> right_columns) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < left_columns.size(); ++i) {
    parts.push_back(fmt::format("{}.{} = {}.{}", left, quote_identifier(left_columns[i]), right,
                                quote_identifier(right_columns[i])));
  }
  return join(parts, " AND ");
}

/// Wraps a user's SQL in parentheses, allowing for a comment or a semicolon at its end.
std::string parenthesized(std::string_view sql) {
  sql = trim(sql);
  if (sql.ends_with(';')) {
    sql.remove_suffix(1);
  }
  return fmt::format("({}{})", sql, sql.contains("--") ? "\n" : "");
}

/// As in SQL's own constraints, NULL passes every rule but not_null.
struct FailuresSql {
  const std::string& rows;
  /// If set, rules on the whole table read the summaries of its parts; see SummedRule.
  bool is_summed = false;

  [[nodiscard]] std::string count_of(std::string_view table) const {
    return is_summed ? fmt::format("sum(row_count)::BIGINT FROM floeline.{}_parts", table)
                     : fmt::format("count(*) FROM {}", table);
  }

  [[nodiscard]] std::string rows_where(std::string_view condition) const {
    return fmt::format("SELECT * FROM {} WHERE {}", rows == "target" ? rows : rows + " AS target", condition);
  }

  std::string operator()(const config::NotNullAudit& rule) const {
    return rows_where(for_each(rule.columns, "{} IS NULL", " OR "));
  }

  std::string operator()(const config::CheckAudit& rule) const {
    return rows_where("NOT " + parenthesized(rule.expression));
  }

  std::string operator()(const config::AcceptedValuesAudit& rule) const {
    std::vector<std::string> literals;
    for (const std::string& value : rule.values) {
      literals.push_back(sql::quote_literal(value));
    }
    return rows_where(fmt::format("{} NOT IN ({})", quote_identifier(rule.column), join(literals)));
  }

  std::string operator()(const config::ReferencesAudit& rule) const {
    return rows_where(fmt::format("{} AND NOT EXISTS (FROM {} AS referenced WHERE {})",
                                  for_each(rule.columns, "{} IS NOT NULL", " AND "), referenced_relation(rule).to_sql(),
                                  columns_equal("referenced", rule.to, "target", rule.columns)));
  }

  std::string operator()(const config::UniqueAudit& rule) const {
    const std::string columns = for_each(rule.columns, "{}", ", ");
    const std::string among = rows == "target"
                                  ? for_each(rule.columns, "{} IS NOT NULL", " AND ")
                                  : fmt::format("EXISTS (FROM {} AS changed WHERE {})", rows,
                                                columns_equal("changed", rule.columns, "target", rule.columns));
    return fmt::format("SELECT {0}, count(*) AS copies FROM target WHERE {1} GROUP BY {0} HAVING count(*) > 1", columns,
                       among);
  }

  std::string operator()(const config::RowCountAudit& rule) const {
    std::vector<std::string> breaches;
    std::string figures = fmt::format("(SELECT {}) AS row_count", count_of("target"));
    if (rule.min) {
      figures += fmt::format(", {} AS least_allowed", *rule.min);
      breaches.emplace_back("row_count < least_allowed");
    }
    if (rule.max) {
      figures += fmt::format(", {} AS most_allowed", *rule.max);
      breaches.emplace_back("row_count > most_allowed");
    }
    if (rule.max_drop) {
      const std::string allowed = fmt::format(
          fmt::runtime(rule.max_drop->is_percent ? "previous_count * {} / 100" : "{}"), rule.max_drop->value);
      figures +=
          fmt::format(", previous_count, floor({})::BIGINT AS drop_allowed FROM (SELECT {}) AS earlier(previous_count)",
                      allowed, count_of("previous"));
      breaches.emplace_back("previous_count - row_count > drop_allowed");
    }
    return fmt::format("SELECT * FROM (SELECT {}) WHERE {}", figures,
                       breaches.empty() ? "false" : join(breaches, " OR "));
  }

  std::string operator()(const config::FreshnessAudit& rule) const {
    return fmt::format(
        "SELECT * FROM (SELECT max({}) AS newest, now() - to_milliseconds({}) AS oldest_allowed FROM {}) "
        "WHERE newest IS NULL OR newest < oldest_allowed",
        quote_identifier(rule.column), rule.max_age_ms, is_summed ? "floeline.target_parts" : "target");
  }

  std::string operator()(const config::SqlAudit& rule) const {
    return rows == "target" ? std::string(trim(rule.sql))
                            : fmt::format("WITH target AS (FROM {}) FROM {}", rows, parenthesized(rule.sql));
  }
};

template <typename... Rules>
bool is_one_of(const config::Audit& audit) {
  return (std::holds_alternative<Rules>(audit.rule) || ...);
}

}  // namespace

sql::RelationName referenced_relation(const config::ReferencesAudit& rule) {
  const std::size_t dot = rule.table.rfind('.');
  return dot == std::string::npos
             ? sql::RelationName{.name = rule.table}
             : sql::RelationName{.qualifier = rule.table.substr(0, dot), .name = rule.table.substr(dot + 1)};
}

bool is_row_by_row(const config::Audit& audit) {
  return is_one_of<config::NotNullAudit, config::CheckAudit, config::AcceptedValuesAudit, config::ReferencesAudit>(
      audit);
}

std::string failures_sql(const config::Audit& audit, const std::string& rows) {
  return std::visit(FailuresSql{rows}, audit.rule);
}

std::optional<SummedRule> as_summed_rule(const config::Audit& audit) {
  SummedRule summed;
  const auto summarize = [&](const std::string& table, const std::string& figure) {
    summed.summaries.emplace_back(sql::RelationName{.qualifier = "floeline", .name = table + "_parts"},
                                  fmt::format("SELECT {} FROM {}", figure, table));
  };
  if (const auto* rule = std::get_if<config::FreshnessAudit>(&audit.rule)) {
    summarize("target", fmt::format("max({0}) AS {0}", quote_identifier(rule->column)));
  } else if (const auto* counts = std::get_if<config::RowCountAudit>(&audit.rule)) {
    summarize("target", "count(*) AS row_count");
    if (counts->max_drop) {
      summarize("previous", "count(*) AS row_count");
    }
  } else {
    return std::nullopt;
  }
  summed.failures = std::visit(FailuresSql{.rows = "target", .is_summed = true}, audit.rule);
  return summed;
}

std::string describe_failure(const config::Audit& audit, std::int64_t failures) {
  if (is_one_of<config::RowCountAudit, config::FreshnessAudit>(audit)) {
    return "failed";
  }
  return "failed on " + format_count(failures, is_one_of<config::UniqueAudit>(audit) ? "repeated value" : "row");
}

}  // namespace floeline::audit
