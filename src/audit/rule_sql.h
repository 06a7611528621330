#pragma once

#include "config/pipeline.h"
#include "sql/session.h"

namespace floeline::audit {

// Translates audit rules into SQL.

/// The name under which audits find a table that a `references` rule names.
sql::RelationName referenced_relation(const config::ReferencesAudit& rule);

/// Whether each row passes or fails by itself, given the other tables that the rule names.
bool is_row_by_row(const config::Audit& audit);

/// A query that returns what fails the audit: rows of the table or, for a rule on the table as a whole, one row of
/// figures. `rows` is SQL for the rows to examine: `target` itself, or a part of it.
std::string failures_sql(const config::Audit& audit, const std::string& rows);

/// A rule on the table as a whole, as a two-step aggregation so that the table's parts can be read separately.
struct SummedRule {
  /// Queries that each return one row for a part of a table, with the name under which to bind all those rows.
  std::vector<std::pair<sql::RelationName, std::string>> summaries;
  /// A query over the summaries that returns what failures_sql() would.
  std::string failures;
};
std::optional<SummedRule> as_summed_rule(const config::Audit& audit);

/// The phrase for a message, such as "failed on 12 rows".
std::string describe_failure(const config::Audit& audit, std::int64_t failures);

}  // namespace floeline::audit
