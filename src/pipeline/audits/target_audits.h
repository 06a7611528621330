#pragma once

#include "audit/auditor.h"
#include "data/merge/merge.h"
#include "engine/bad_rows.h"
#include "pipeline/table/target_table.h"

namespace floeline::pipeline {

/// A relation that audits can name, and how `floeline sql --with` would reach the same rows.
struct AuditInput {
  sql::RelationName name;
  exec::RowSourcePtr rows;
  std::string address;
  /// Set for a source or a referenced table.
  iceberg::Table table;
  const iceberg::Snapshot* snapshot = nullptr;
};

class RunContext;

/// Every source of the pipeline that has versions, whole.
std::vector<AuditInput> versions_for_audits(RunContext& run_context);

/// Throws Config if a `references` audit names one of the pipeline's targets, of which it would see the old rows.
void refuse_references_to_targets(config::Catalogs& catalogs, const config::Pipeline& pipeline,
                                  const config::Target& target);

/// One target's audits, with everything that they see.
class TargetAudits {
 public:
  /// Throws Config if an audit could never run. `session` and `target` must outlive this. The audits that are `waived`
  /// stop nothing.
  TargetAudits(const Environment& environment, sql::Session& session, const TargetTable& target,
               std::vector<AuditInput> sources, std::vector<std::string> waived = {});

  /// What the state records once they have passed, so that the next run need not look at every row.
  [[nodiscard]] std::vector<std::string> fingerprints() const;

  /// Binds the relations that they read, apart from the rows that they test.
  [[nodiscard]] std::vector<engine::RowAudit> row_audits() const;
  /// Has the changes withhold the rows that fail an audit that quarantines. True if any do.
  bool quarantine_failing(engine::Changes& changes, engine::BadRows& set_aside) const;

  /// Audits `staged`, a child of the table's main that adds `written`. Throws Audit if it must not be published.
  void examine(const iceberg::Table& table, const iceberg::Snapshot& staged, const std::optional<std::string>& branch,
               const exec::RowSourcePtr& written, const audit::Knowledge& knowledge) const;

 private:
  [[nodiscard]] std::vector<AuditInput> inputs_for(const iceberg::Table& table, const iceberg::Snapshot* staged,
                                                   const std::string& place, const std::string& ref) const;
  void narrow_references(std::span<const engine::RowAudit> audits, const exec::RowSourcePtr& rows) const;
  [[nodiscard]] bool is_waived(const config::Audit& audit) const;
  void report(const config::Audit& audit, std::int64_t failing_rows, const exec::Batch& sample) const;
  void bind(std::span<const AuditInput> inputs, const exec::RowSourcePtr& written) const;
  [[nodiscard]] std::string write_for_inspection(const iceberg::Table& table, const iceberg::Snapshot& staged) const;
  [[nodiscard]] std::string inspection_command(const audit::Failure& failure, std::span<const AuditInput> inputs) const;

  const Environment& environment_;
  sql::Session& session_;
  const TargetTable& target_;
  std::vector<AuditInput> sources_;
  std::vector<std::string> waived_;
  audit::Auditor auditor_;
};

}  // namespace floeline::pipeline
