#pragma once

// Ways to show that an audit passes at a cost that follows the change. Where none does, the audit reads the table, so a
// failure is always reported whole.

#include "pipeline/audits/target_audits.h"

namespace floeline::pipeline {

/// What the state records of a `unique` or `references` audit that every row has passed, or nothing for another.
std::optional<std::string> record_of_passing(const config::Audit& audit, std::span<const AuditInput> inputs);

/// The rows of the table that `rule` refers to that `rows` may need. Null if they cannot be looked up.
exec::RowSourcePtr referenced_rows_for(engine::Engine& engine, const config::ReferencesAudit& rule,
                                       std::span<const AuditInput> inputs, const iceberg::Schema& schema,
                                       const exec::RowSourcePtr& rows);

/// A staged snapshot, and how it came about. It binds relations of the session to other rows.
struct AuditShortcuts {
  [[nodiscard]] bool show_that_it_passes(const config::Audit& audit) const;

  const Environment& environment;
  sql::Session& session;
  const audit::Auditor& auditor;
  const audit::Knowledge& knowledge;
  std::span<const AuditInput> inputs;
  const iceberg::Table& table;
  const iceberg::Snapshot& staged;
  const iceberg::Schema& schema;
  exec::RowSourcePtr written;
};

}  // namespace floeline::pipeline
