#include "audit/auditor.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "audit/rule_sql.h"
#include "base/hash.h"
#include "base/text.h"
#include "data/columns/row_text.h"
#include "exec/batch_ops.h"

namespace floeline::audit {
namespace {

using config::Audit;
using config::OnFail;
using engine::kWrittenRows;

// The rows of kWrittenRows, as SQL that a user can still run after the run has ended.
constexpr const char* kChangedRowsSql =
    "(SELECT * EXCLUDE (_change_type) FROM changes.target WHERE _change_type IN ('INSERT', 'UPDATE_AFTER'))";

std::string place_of(const Audit& audit) { return fmt::format("{}: audit {}", audit.place, printable(audit.name)); }

template <typename Action>
auto naming(const Audit& audit, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.at(place_of(audit));
  }
}

bool is_known_unique(const Audit& audit, const Knowledge& knowledge) {
  const auto* rule = std::get_if<config::UniqueAudit>(&audit.rule);
  return rule != nullptr && !knowledge.unique_by.empty() &&
         std::ranges::all_of(knowledge.unique_by,
                             [&](const std::string& name) { return std::ranges::contains(rule->columns, name); });
}

}  // namespace

std::string Auditor::fingerprint_of(const Audit& audit) {
  return fingerprint(failures_sql(audit, "target")).hex().substr(0, 16);
}

std::string Auditor::fingerprint_of(std::span<const Audit> audits) {
  std::string all;
  for (const Audit& audit : audits) {
    all += fmt::format("{} {} {}\n", fingerprint_of(audit), static_cast<int>(audit.on_fail), audit.changed_rows_only);
  }
  return audits.empty() ? "" : fingerprint(all).hex().substr(0, 16);
}

sql::Query Auditor::parse(const Audit& audit, const std::string& rows) const {
  return {session_, failures_sql(audit, rows)};
}

void Auditor::validate() const {
  for (const Audit& audit : audits_) {
    naming(audit, [&] { return session_.describe(parse(audit, "target").text()); });
  }
}

/// Whether a row that passed once always passes: not if the rule depends on the time, on chance or on other rows.
bool Auditor::stays_passed(const Audit& audit) const {
  if (!is_row_by_row(audit) || audit.on_fail != OnFail::Fail || audit.changed_rows_only) {
    return false;
  }
  const sql::Query query = parse(audit, kWrittenRows.to_sql());
  return query.relations().size() == 1 && !query.volatility() && query.clock_uses().empty();
}

std::vector<std::string> Auditor::fingerprints() const {
  std::vector<std::string> fingerprints;
  for (const Audit& audit : audits_) {
    if (stays_passed(audit)) {
      fingerprints.push_back(fingerprint_of(audit));
    }
  }
  return fingerprints;
}

engine::Tally Auditor::tally(const Audit& audit, const std::string& rows) const {
  const std::optional<SummedRule> summed = as_summed_rule(audit);
  if (!summed) {
    return engine_.tally(session_, parse(audit, rows).text());
  }
  for (const auto& [name, select] : summed->summaries) {
    session_.bind(name, engine_.query_parts(session_, select));
  }
  return engine_.tally(session_, sql::Query(session_, summed->failures).text());
}

std::optional<Failure> Auditor::run(const Audit& audit, const Knowledge& knowledge) const {
  const bool passed_before =
      std::ranges::contains(knowledge.passed_before, fingerprint_of(audit)) && stays_passed(audit);
  const auto [count, sample] =
      tally(audit, passed_before || audit.changed_rows_only ? kWrittenRows.to_sql() : "target");
  if (count == 0) {
    return std::nullopt;
  }
  Failure failure{
      .audit = &audit,
      .message = fmt::format("Audit {} of {} {}", printable(audit.name), table_name_, describe_failure(audit, count)),
      .sql = failures_sql(audit, audit.changed_rows_only ? kChangedRowsSql : "target"),
      .rows = count,
      .sample = sample};
  if (sample) {
    failure.message +=
        fmt::format("{}:\n{}", count > sample->num_rows() ? ", such as" : "", data::format_table(*sample, "  "));
  }
  return failure;
}

std::vector<Failure> Auditor::examine(const Knowledge& knowledge,
                                      const std::function<bool(const Audit&)>& is_shown_to_pass) const {
  std::vector<Failure> failures;
  for (const Audit& audit : audits_) {
    if (audit.on_fail == OnFail::Quarantine || is_known_unique(audit, knowledge) ||
        naming(audit, [&] { return is_shown_to_pass(audit); })) {
      continue;
    }
    if (std::optional<Failure> failure = naming(audit, [&] { return run(audit, knowledge); })) {
      failures.push_back(std::move(*failure));
    }
  }
  return failures;
}

engine::RowAudit Auditor::row_audit_for(const Audit& audit) const {
  return {.audit = audit.name, .place = place_of(audit), .select = naming(audit, [&] {
                                                           return parse(audit, kWrittenRows.to_sql()).text();
                                                         })};
}

}  // namespace floeline::audit
