#include "pipeline/audits/target_audits.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "audit/rule_sql.h"
#include "base/text.h"
#include "base/timed_stage.h"
#include "data/columns/arrow_types.h"
#include "data/columns/row_text.h"
#include "exec/reshape.h"
#include "iceberg/metadata/metadata_json.h"
#include "pipeline/audits/audit_shortcuts.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/observer.h"
#include "pipeline/run_context.h"
#include "sources/source.h"

namespace floeline::pipeline {
namespace {

using iceberg::Snapshot;

constexpr const char* kInspectionBranch = "staged";

bool same_name(const sql::RelationName& left, const sql::RelationName& right) {
  return equals_ignoring_case(left.to_string(), right.to_string());
}

exec::RowSourcePtr no_rows(std::vector<iceberg::Field> fields) { return exec::rows_of(data::to_arrow(fields), {}); }

void add_sample(const arrow::RecordBatch& rows, AuditResult& result) {
  constexpr std::size_t kLongestValue = 200;
  result.columns = rows.schema()->field_names();
  for (std::int64_t row = 0; row < std::min(rows.num_rows(), engine::kSampleRows); ++row) {
    auto& values = result.sample.emplace_back();
    for (const exec::Array& column : rows.columns()) {
      std::string text;
      data::append_text(text, *column, row);
      values.push_back(column->IsNull(row) ? std::nullopt : std::optional(printable(text, kLongestValue)));
    }
  }
}

/// Null unless the audit refers to a table by its name in a catalog.
const config::ReferencesAudit* reference_to_table(const config::Audit& audit) {
  const auto* rule = std::get_if<config::ReferencesAudit>(&audit.rule);
  return rule != nullptr && rule->table.contains('.') ? rule : nullptr;
}

}  // namespace

std::vector<AuditInput> versions_for_audits(RunContext& run_context) {
  std::vector<AuditInput> inputs;
  for (const sources::SourcePtr& source : run_context.pipeline.sources) {
    if (const std::optional<sources::Version> version = source->version(run_context.reading())) {
      inputs.push_back({.name = {.name = source->name},
                        .rows = version->rows(),
                        .address = version->address,
                        .table = version->table,
                        .snapshot = version->snapshot});
    }
  }
  return inputs;
}

void refuse_references_to_targets(config::Catalogs& catalogs, const config::Pipeline& pipeline,
                                  const config::Target& target) {
  for (const config::Audit& audit : target.audits) {
    const config::ReferencesAudit* rule = reference_to_table(audit);
    if (rule == nullptr) {
      continue;
    }
    try {
      if (const config::Target* found = target_for(catalogs, config::TableRef::parse(rule->table), pipeline)) {
        throw Error(ErrorKind::Config, "This pipeline writes {}, so the audit would see its old rows", rule->table)
            .with_hint("{}", found->table.name == target.table.name
                                 ? "Write 'table: target' for the rows as they would be published."
                                 : "Refer to a source, or give that table a pipeline of its own and make it a source.");
      }
    } catch (const Error& error) {
      throw error.at(audit.place);
    }
  }
}

TargetAudits::TargetAudits(const Environment& environment, sql::Session& session, const TargetTable& target,
                           std::vector<AuditInput> sources, std::vector<std::string> waived)
    : environment_(environment),
      session_(session),
      target_(target),
      sources_(std::move(sources)),
      waived_(std::move(waived)),
      auditor_(*environment.engine, session, target.config().audits, target.name()) {
  for (const config::Audit& audit : target.config().audits) {
    const config::ReferencesAudit* rule = reference_to_table(audit);
    if (rule == nullptr) {
      continue;
    }
    try {
      const auto name = config::TableRef::parse(rule->table);
      const iceberg::Table table = environment.catalogs.of(name).load(name.name);
      sources_.push_back(
          {.name = audit::referenced_relation(*rule),
           .rows = environment.engine->scan(table, table.metadata->head(), table.metadata->schema(), {}, std::nullopt),
           .address = rule->table,
           .table = table,
           .snapshot = table.metadata->head()});
    } catch (const Error& error) {
      throw error.at(audit.place);
    }
  }
  bind(inputs_for(target.table(), nullptr, "", ""), no_rows(target.schema().fields));
  auditor_.validate();
}

std::vector<std::string> TargetAudits::fingerprints() const {
  std::vector<std::string> fingerprints = auditor_.fingerprints();
  for (const config::Audit& audit : target_.config().audits) {
    if (is_waived(audit)) {
      std::erase(fingerprints, audit::Auditor::fingerprint_of(audit));
    } else if (std::optional<std::string> record = record_of_passing(audit, sources_)) {
      fingerprints.push_back(std::move(*record));
    }
  }
  return fingerprints;
}

/// `place` is the table's name or a metadata file, and `ref` the staged snapshot's branch there.
std::vector<AuditInput> TargetAudits::inputs_for(const iceberg::Table& table, const Snapshot* staged,
                                                 const std::string& place, const std::string& ref) const {
  engine::Engine& engine = *environment_.engine;
  const iceberg::Schema& schema = target_.schema();
  const Snapshot* main = table.metadata->head();
  const std::string main_id = main == nullptr ? "" : std::to_string(main->id);
  std::vector<iceberg::Field> change_fields = schema.fields;
  change_fields.push_back({.name = data::kChangeTypeColumn, .type = {.id = iceberg::TypeId::String}});
  const auto read_changes = [&engine, &target = target_, table, end = staged == nullptr ? Snapshot{} : *staged] {
    return engine.net_changes(table, table.metadata->head(), &end, target.schema(), target.row_identifier(), {}).all();
  };

  std::vector<AuditInput> inputs = sources_;
  inputs.push_back({.name = {.name = "target"},
                    .rows = engine.scan(table, staged == nullptr ? main : staged, schema, {}, std::nullopt),
                    .address = fmt::format("{}@{}", place, ref)});
  inputs.push_back({.name = {.name = "previous"},
                    .rows = engine.scan(table, main, iceberg::with_earlier_types(schema, table.metadata->schema()), {},
                                        std::nullopt),
                    .address = main == nullptr ? place : fmt::format("{}@{}", place, main_id)});
  inputs.push_back({.name = {.qualifier = "changes", .name = "target"},
                    .rows = staged == nullptr ? no_rows(change_fields)
                                              : exec::lazy_rows(data::to_arrow(change_fields), 0, read_changes),
                    .address = fmt::format("{}@{}..{}", place, main_id, ref)});
  return inputs;
}

void TargetAudits::bind(std::span<const AuditInput> inputs, const exec::RowSourcePtr& written) const {
  for (const AuditInput& input : inputs) {
    session_.bind(input.name, input.rows);
  }
  session_.bind(engine::kWrittenRows, written);
}

bool TargetAudits::is_waived(const config::Audit& audit) const {
  return audit.on_fail == config::OnFail::Fail && std::ranges::contains(waived_, audit.name);
}

void TargetAudits::report(const config::Audit& audit, std::int64_t failing_rows, const exec::Batch& sample) const {
  constexpr std::array kOutcomeByAction = {"failed", "warned", "quarantined"};
  AuditResult result{.table = target_.name(),
                     .name = audit.name,
                     .outcome = failing_rows == 0  ? "passed"
                                : is_waived(audit) ? "waived"
                                                   : kOutcomeByAction.at(std::to_underlying(audit.on_fail)),
                     .failing_rows = failing_rows};
  if (sample) {
    add_sample(*sample, result);
  }
  if (environment_.observer != nullptr) {
    environment_.observer->audit_ended(std::move(result));
  }
}

std::vector<engine::RowAudit> TargetAudits::row_audits() const {
  bind(inputs_for(target_.table(), nullptr, "", ""), no_rows(target_.schema().fields));
  std::vector<engine::RowAudit> row_audits;
  for (const config::Audit& audit : target_.config().audits) {
    if (audit.on_fail == config::OnFail::Quarantine) {
      row_audits.push_back(auditor_.row_audit_for(audit));
    }
  }
  return row_audits;
}

/// A table that only one of the audits reads is bound to just the rows that `rows` refer to.
void TargetAudits::narrow_references(std::span<const engine::RowAudit> audits, const exec::RowSourcePtr& rows) const {
  for (const config::Audit& audit : target_.config().audits) {
    const auto* rule = std::get_if<config::ReferencesAudit>(&audit.rule);
    if (rule == nullptr || audit.on_fail != config::OnFail::Quarantine) {
      continue;
    }
    const sql::RelationName name = audit::referenced_relation(*rule);
    const auto reads_it = [&](const engine::RowAudit& one) {
      return std::ranges::any_of(sql::Query(session_, one.select).relations(), std::bind_front(same_name, name));
    };
    if (std::ranges::count_if(audits, reads_it) == 1) {
      if (auto referenced = referenced_rows_for(*environment_.engine, *rule, sources_, target_.schema(), rows)) {
        session_.bind(name, std::move(referenced));
      }
    }
  }
}

bool TargetAudits::quarantine_failing(engine::Changes& changes, engine::BadRows& set_aside) const {
  const TimedStage stage(environment_.context.events, "Auditing");
  const std::vector<engine::RowAudit> audits = row_audits();
  narrow_references(audits, changes.rows_to_write());
  const std::vector<engine::Tally> failing = changes.quarantine_failing(session_, audits, set_aside);
  for (auto next = failing.begin(); const config::Audit& audit : target_.config().audits) {
    if (audit.on_fail == config::OnFail::Quarantine) {
      report(audit, next->rows, next->sample);
      ++next;
    }
  }
  return std::ranges::any_of(failing, [](const engine::Tally& tally) { return tally.rows > 0; });
}

void TargetAudits::examine(const iceberg::Table& table, const Snapshot& staged,
                           const std::optional<std::string>& branch, const exec::RowSourcePtr& written,
                           const audit::Knowledge& knowledge) const {
  const TimedStage stage(environment_.context.events, "Auditing");
  const std::vector<AuditInput> whole = inputs_for(table, &staged, "", "");
  const AuditShortcuts shortcuts{
      .environment = environment_,
      .session = session_,
      .auditor = auditor_,
      .knowledge = knowledge,
      .inputs = sources_,
      .table = table,
      .staged = staged,
      .schema = target_.schema(),
      .written = exec::first_columns(written, static_cast<int>(target_.schema().fields.size()))};
  bind(whole, shortcuts.written);
  std::vector<audit::Failure> failures = auditor_.examine(knowledge, [&](const config::Audit& audit) {
    const bool passes = shortcuts.show_that_it_passes(audit);
    bind(whole, shortcuts.written);
    return passes;
  });
  for (const config::Audit& audit : target_.config().audits) {
    if (const auto failure = std::ranges::find(failures, &audit, &audit::Failure::audit); failure != failures.end()) {
      report(audit, failure->rows, failure->sample);
    } else if (audit.on_fail != config::OnFail::Quarantine) {
      report(audit, 0, nullptr);
    }
  }
  std::erase_if(failures, [&](const audit::Failure& failure) {
    const bool only_warns = failure.audit->on_fail == config::OnFail::Warn || is_waived(*failure.audit);
    if (only_warns) {
      environment_.context.events.warn("{}{}", is_waived(*failure.audit) ? "Waived this once: " : "", failure.message);
    }
    return only_warns;
  });
  if (failures.empty()) {
    return;
  }
  const std::vector<AuditInput> inputs =
      branch ? inputs_for(table, &staged, target_.name(), *branch)
             : inputs_for(table, &staged, write_for_inspection(table, staged), kInspectionBranch);
  std::vector<std::string> messages;
  std::vector<std::string> commands;
  for (const audit::Failure& failure : failures) {
    messages.push_back(failure.message);
    commands.push_back(inspection_command(failure, inputs));
  }
  throw Error(ErrorKind::Audit, "{}\nNothing was published.", join(messages, "\n"))
      .with_hint("Correct the source or the audit, and run it again. To see every row that failed:\n  {}",
                 join(commands, "\n  "));
}

/// A snapshot that is on no branch is reached through a metadata file that the catalog never hears of.
std::string TargetAudits::write_for_inspection(const iceberg::Table& table, const Snapshot& staged) const {
  iceberg::TableMetadata metadata = *table.metadata;
  if (!std::ranges::contains(metadata.schemas, target_.schema())) {
    metadata.schemas.push_back(target_.schema());
    metadata.last_column_id = std::max(metadata.last_column_id, target_.schema().highest_field_id());
  }
  metadata.snapshots.put(staged);
  metadata.last_sequence_number = staged.sequence_number;
  metadata.refs[kInspectionBranch] = {.snapshot_id = staged.id};
  const std::string location = metadata.metadata_location(fmt::format("failed-audit-{}.json", staged.id));
  table.storage->write(location, iceberg::serialize_metadata(metadata));
  return location;
}

std::string TargetAudits::inspection_command(const audit::Failure& failure, std::span<const AuditInput> inputs) const {
  std::string command = "floeline sql" + environment_.catalog_flags;
  for (const sql::RelationName& relation : sql::Query(session_, failure.sql).relations()) {
    const auto input =
        std::ranges::find_if(inputs, [&](const AuditInput& other) { return same_name(other.name, relation); });
    if (input != inputs.end() && !input->address.empty()) {
      command += " --with " + shell_word(fmt::format("{}={}", relation.to_string(), input->address));
    }
  }
  return command + " " + shell_word(failure.sql);
}

}  // namespace floeline::pipeline
