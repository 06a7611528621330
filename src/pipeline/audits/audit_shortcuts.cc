#include "pipeline/audits/audit_shortcuts.h"

#include <algorithm>
#include <cmath>

#include <arrow/type.h>

#include "audit/rule_sql.h"
#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "engine/keyed_scan.h"
#include "exec/reshape.h"

namespace floeline::pipeline {
namespace {

/// Nothing unless each name is another column, of a type whose equal values have the same bytes.
std::optional<std::vector<int>> key_places(const iceberg::Schema& schema, std::span<const std::string> names) {
  std::vector<int> places;
  for (const std::string& name : names) {
    const iceberg::Field* field = schema.find_ignoring_case(name);
    if (field == nullptr || field->type.is_nested() || field->type.is_floating() ||
        field->type.id == iceberg::TypeId::Variant || std::ranges::contains(places, field - schema.fields.data())) {
      return std::nullopt;
    }
    places.push_back(static_cast<int>(field - schema.fields.data()));
  }
  return places;
}

/// At least the rows that have one of the keys.
exec::RowSourcePtr rows_with_keys(engine::Engine& engine, const iceberg::Table& table,
                                  const iceberg::Snapshot* snapshot, const iceberg::Schema& schema,
                                  const std::vector<int>& places, const exec::RowSourcePtr& keys) {
  const engine::ScanTerms terms = engine::terms_for_keys(engine, keys, schema, places, /*nulls_match=*/false);
  return engine.scan(table, snapshot, schema, terms.filter, terms.match);
}

bool are_few(const exec::RowSource& rows, const iceberg::Snapshot* among) {
  constexpr std::int64_t kFewestRowsPerLookup = 4;
  return among == nullptr || rows.estimated_rows() <= data::recorded_row_count(*among) / kFewestRowsPerLookup;
}

/// The table of the catalog or source that the rule names. Null if it names something else, such as the target.
const AuditInput* referenced_table(const config::ReferencesAudit& rule, std::span<const AuditInput> inputs) {
  const sql::RelationName name = audit::referenced_relation(rule);
  const auto found = std::ranges::find_if(inputs, [&](const AuditInput& input) { return input.name.matches(name); });
  const bool is_current = found != inputs.end() && found->table.metadata && !name.matches({.name = "target"}) &&
                          !name.matches({.name = "previous"}) &&
                          found->rows->schema()->Equals(*data::to_arrow(found->table.metadata->schema().fields));
  return is_current ? &*found : nullptr;
}

/// Both sides of a `references` audit, whose keys SQL and a lookup would match alike.
struct Reference {
  static std::optional<Reference> of(const config::ReferencesAudit& rule, std::span<const AuditInput> inputs,
                                     const iceberg::Schema& schema) {
    const AuditInput* input = referenced_table(rule, inputs);
    const auto from = key_places(schema, rule.columns);
    const auto to = input == nullptr ? std::nullopt : key_places(input->table.metadata->schema(), rule.to);
    if (!from || !to) {
      return std::nullopt;
    }
    const auto widened = [](const iceberg::Type& type) {
      return type.id == iceberg::TypeId::Int ? iceberg::Type{.id = iceberg::TypeId::Long} : type;
    };
    const auto match = [&](int here, int there) {
      return widened(schema.fields[here].type) == widened(input->table.metadata->schema().fields[there].type);
    };
    return std::ranges::equal(*from, *to, match) ? std::optional(Reference{*input, *from, *to}) : std::nullopt;
  }

  [[nodiscard]] exec::RowSourcePtr rows_with(engine::Engine& engine, const exec::RowSourcePtr& keys) const {
    return are_few(*keys, input.snapshot)
               ? rows_with_keys(engine, input.table, input.snapshot, input.table.metadata->schema(), to, keys)
               : input.rows;
  }

  const AuditInput& input;
  std::vector<int> from;
  std::vector<int> to;
};

/// Ends with the snapshot's id.
std::string record_without_snapshot(const config::Audit& audit, const AuditInput& referenced) {
  return fmt::format("{} {} {} ", audit::Auditor::fingerprint_of(audit), referenced.table.metadata->uuid,
                     referenced.table.metadata->current_schema_id);
}

class Shortcut {
 public:
  Shortcut(const AuditShortcuts& run, const config::Audit& audit) : run_(run), audit_(audit) {}

  bool operator()(const auto& /*rule*/) const { return false; }

  /// One recent row is enough.
  bool operator()(const config::FreshnessAudit& /*rule*/) const { return passes_on(run_.written); }

  /// Only the keys that were written can have come to repeat.
  bool operator()(const config::UniqueAudit& rule) const {
    const auto places = key_places(run_.schema, rule.columns);
    const bool passed_before =
        std::ranges::contains(run_.knowledge.passed_before, audit::Auditor::fingerprint_of(audit_));
    return places && (passed_before || audit_.changed_rows_only) && are_few(*run_.written, &run_.staged) &&
           passes_on(staged_rows_with(*places, exec::select_columns(run_.written, *places)));
  }

  /// Only the rows that were written, and those that refer to a key that has gone, can have come to dangle.
  bool operator()(const config::ReferencesAudit& rule) const {
    const std::optional<Reference> reference = Reference::of(rule, run_.inputs, run_.schema);
    const std::optional<exec::RowSourcePtr> gone = !reference                 ? std::nullopt
                                                   : audit_.changed_rows_only ? std::optional(exec::RowSourcePtr())
                                                                              : keys_gone(*reference);
    const auto holds_for = [&](const exec::RowSourcePtr& rows) {
      const exec::RowSourcePtr keys = engine().keep("Reading keys", exec::select_columns(rows, reference->from));
      run_.session.bind(reference->input.name, reference->rows_with(engine(), keys));
      return keys->estimated_rows() == 0 || passes_on(keys);
    };
    return gone && holds_for(run_.written) && (!*gone || holds_for(staged_rows_with(reference->from, *gone)));
  }

  /// The manifests bound the count, and the merge knows how it changed.
  bool operator()(const config::RowCountAudit& rule) const {
    if (!run_.knowledge.rows_gained) {
      return false;
    }
    const std::int64_t drop = -*run_.knowledge.rows_gained;
    if (!rule.min && !rule.max && drop <= 0) {
      return true;
    }
    std::int64_t least = 0;
    std::int64_t most = 0;
    for (const auto& [file, deletes] :
         iceberg::plan_scan(run_.environment.context, run_.table, &run_.staged, run_.schema)) {
      std::int64_t left = file.record_count;
      for (const auto& some : deletes) {
        left -= some->content == iceberg::FileContent::PositionDeletes ? std::min(left, some->record_count) : left;
      }
      least += left;
      most += file.record_count;
    }
    return least >= rule.min.value_or(0) && most <= rule.max.value_or(INT64_MAX) &&
           (!rule.max_drop || drop <= 0 || static_cast<double>(drop + 1) <= rule.max_drop->of(least + drop));
  }

 private:
  [[nodiscard]] engine::Engine& engine() const { return *run_.environment.engine; }

  [[nodiscard]] bool passes_on(const exec::RowSourcePtr& rows) const {
    run_.session.bind({.name = "target"}, rows);
    return run_.auditor.passes(audit_);
  }

  [[nodiscard]] exec::RowSourcePtr staged_rows_with(const std::vector<int>& places,
                                                    const exec::RowSourcePtr& keys) const {
    return rows_with_keys(engine(), run_.table, &run_.staged, run_.schema, places, keys);
  }

  /// The keys that the referenced table has lost since every row last passed, or null. Nothing if that is not known.
  [[nodiscard]] std::optional<exec::RowSourcePtr> keys_gone(const Reference& reference) const {
    const AuditInput& input = reference.input;
    const iceberg::TableMetadata& metadata = *input.table.metadata;
    const std::string start = record_without_snapshot(audit_, input);
    const auto record = std::ranges::find_if(run_.knowledge.passed_before,
                                             [&](const std::string& one) { return one.starts_with(start); });
    if (record == run_.knowledge.passed_before.end()) {
      return std::nullopt;
    }
    const std::optional<iceberg::SnapshotId> then = parse_integer(record->substr(start.size()));
    if (!then || commit::rows_are_same(metadata, then, input.snapshot)) {
      return nullptr;
    }
    if (metadata.snapshot(then) == nullptr || input.snapshot == nullptr) {
      return std::nullopt;
    }
    iceberg::Schema key;
    for (const int place : reference.to) {
      key.fields.push_back(metadata.schema().fields[place]);
    }
    const data::RowDiff diff = engine().net_changes(input.table, metadata.snapshot(then), input.snapshot, key, {}, {});
    return diff.counts.deleted == 0 ? nullptr : exec::first_columns(diff.removed, static_cast<int>(key.fields.size()));
  }

  const AuditShortcuts& run_;
  const config::Audit& audit_;
};

}  // namespace

std::optional<std::string> record_of_passing(const config::Audit& audit, std::span<const AuditInput> inputs) {
  if (audit.on_fail != config::OnFail::Fail || audit.changed_rows_only) {
    return std::nullopt;
  }
  if (std::holds_alternative<config::UniqueAudit>(audit.rule)) {
    return audit::Auditor::fingerprint_of(audit);
  }
  const auto* rule = std::get_if<config::ReferencesAudit>(&audit.rule);
  const AuditInput* input = rule == nullptr ? nullptr : referenced_table(*rule, inputs);
  if (input == nullptr) {
    return std::nullopt;
  }
  return record_without_snapshot(audit, *input) +
         (input->snapshot == nullptr ? "" : std::to_string(input->snapshot->id));
}

exec::RowSourcePtr referenced_rows_for(engine::Engine& engine, const config::ReferencesAudit& rule,
                                       std::span<const AuditInput> inputs, const iceberg::Schema& schema,
                                       const exec::RowSourcePtr& rows) {
  const std::optional<Reference> reference = Reference::of(rule, inputs, schema);
  return reference ? reference->rows_with(engine, exec::select_columns(rows, reference->from)) : nullptr;
}

bool AuditShortcuts::show_that_it_passes(const config::Audit& audit) const {
  return std::visit(Shortcut(*this, audit), audit.rule);
}

}  // namespace floeline::pipeline
