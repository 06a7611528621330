#pragma once

#include "config/pipeline.h"
#include "engine/engine.h"
#include "sql/query.h"

namespace floeline::audit {

/// What is already known of the table under audit, which lets some audits examine fewer rows or none.
struct Knowledge {
  /// Fingerprints of the audits that every row passed before this change.
  std::span<const std::string> passed_before;
  /// Columns in which the rows are unique.
  std::span<const std::string> unique_by;
  /// How many more rows it has than main, if that is known.
  std::optional<std::int64_t> rows_gained;
};

struct Failure {
  const config::Audit* audit = nullptr;
  /// A message with the number of failing rows, and a few of them.
  std::string message;
  /// A query that returns all the failing rows, over the relations that audits can read.
  std::string sql;
  std::int64_t rows = 0;
  /// The rows shown in `message`. May be null.
  exec::Batch sample;
};

/// Runs one target's audits in a session where the caller has bound `target`, `previous`, `changes.target`, the
/// sources, the referenced tables, and engine::kWrittenRows.
class Auditor {
 public:
  Auditor(engine::Engine& engine, sql::Session& session, std::span<const config::Audit> audits, std::string table_name)
      : engine_(engine), session_(session), audits_(audits), table_name_(std::move(table_name)) {}

  /// Throws Config for an audit that could never run, before any work is done for it.
  void validate() const;

  /// Runs every audit except those that quarantine rows, and returns the failures. `is_shown_to_pass` is asked first.
  [[nodiscard]] std::vector<Failure> examine(const Knowledge& knowledge,
                                             const std::function<bool(const config::Audit&)>& is_shown_to_pass) const;
  /// Whether every row of what is now bound as `target` passes.
  [[nodiscard]] bool passes(const config::Audit& audit) const { return tally(audit, "target").rows == 0; }

  /// Prepares an audit that quarantines rows, for the engine to run on the rows to be written.
  [[nodiscard]] engine::RowAudit row_audit_for(const config::Audit& audit) const;

  /// Fingerprints of the audits that, once passed, need only look at new rows.
  [[nodiscard]] std::vector<std::string> fingerprints() const;

  /// A fingerprint of the audit's rule, which changes when the rule is edited.
  static std::string fingerprint_of(const config::Audit& audit);
  /// One fingerprint for a list of audits and their settings. Empty if the list is.
  static std::string fingerprint_of(std::span<const config::Audit> audits);

 private:
  [[nodiscard]] sql::Query parse(const config::Audit& audit, const std::string& rows) const;
  [[nodiscard]] bool stays_passed(const config::Audit& audit) const;
  [[nodiscard]] engine::Tally tally(const config::Audit& audit, const std::string& rows) const;
  [[nodiscard]] std::optional<Failure> run(const config::Audit& audit, const Knowledge& knowledge) const;

  engine::Engine& engine_;
  sql::Session& session_;
  std::span<const config::Audit> audits_;
  std::string table_name_;
};

}  // namespace floeline::audit
