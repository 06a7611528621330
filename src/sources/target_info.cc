#include "sources/target_info.h"

#include <algorithm>

#include "base/text.h"
#include "commit/state.h"
#include "formats/json/name_index.h"
#include "formats/source_file.h"

namespace floeline::sources {
namespace {

void forget_untyped(iceberg::Field& field, const std::set<iceberg::FieldId>& untyped) {
  field.type = untyped.contains(field.id) ? iceberg::Type{} : std::move(field.type);
  std::ranges::for_each(field.type.fields, [&](iceberg::Field& member) { forget_untyped(member, untyped); });
}

}  // namespace

bool is_made_by(const WriteTraits& mode, std::string_view column) {
  return mode.keeps_versions && (column == kValidFromColumn || column == kValidToColumn);
}

std::vector<iceberg::Field> without_made_by(const WriteTraits& mode, std::vector<iceberg::Field> fields) {
  std::erase_if(fields, [&](const iceberg::Field& field) { return is_made_by(mode, field.name); });
  return fields;
}

bool TargetInfo::holds_rows() const { return commit::may_hold_rows(head()); }

std::vector<iceberg::Field> TargetInfo::stored_fields() const {
  return exists() ? without_made_by(mode, table.metadata->schema().fields) : std::vector<iceberg::Field>{};
}

bool TargetInfo::uses(std::string_view column) const {
  return !config.sql || columns_read.includes(column) || is_named_by_audit(column);
}

bool TargetInfo::is_named_by_audit(std::string_view column) const {
  return std::ranges::any_of(config.audits, [&](const config::Audit& audit) {
    const auto* query = std::get_if<config::SqlAudit>(&audit.rule);
    const auto* reference = std::get_if<config::ReferencesAudit>(&audit.rule);
    const std::string text = query != nullptr ? query->sql : reference != nullptr ? join(reference->to) : "";
    return to_lower(text).contains(to_lower(column));
  });
}

formats::FileOptions TargetInfo::file_options(std::vector<iceberg::Field> declared) const {
  formats::FileOptions options{.declared = std::move(declared),
                               .target = stored_fields(),
                               .may_promote = config.on_schema_change != config::OnSchemaChange::Ignore,
                               .identifier = identifier,
                               .format_version = format_version()};
  for (iceberg::Field& field : options.target) {
    if (options.may_promote && inferred.columns.contains(field.id)) {
      options.inferred.push_back(field.name);
      forget_untyped(field, inferred.untyped);
    }
  }
  if (keeping) {
    // An unused column takes whatever comes. Once it is text, it must not be read as numbers, which respells them.
    std::ranges::copy_if(keeping->columns, std::back_inserter(options.earlier), [&](const iceberg::Field& field) {
      return uses(field.name) || field.type.id == iceberg::TypeId::String;
    });
  }
  // A NULL identifier is never quarantined: it stops the run, with examples.
  for (iceberg::Field& field : options.target) {
    field.required &= !config.patches && std::ranges::none_of(identifier, [&](const auto& column) {
      return equals_ignoring_case(column, field.name);
    });
  }
  // Without a query, an audit's columns are the files' own.
  for (const config::Audit& audit : config.is_copy() ? config.audits : std::vector<config::Audit>{}) {
    std::visit(
        [&](const auto& rule) {
          if constexpr (requires { rule.columns; }) {
            options.other_names.append_range(rule.columns);
          } else if constexpr (requires { rule.column; }) {
            options.other_names.push_back(rule.column);
          }
        },
        audit.rule);
  }
  if (config.sequence_by) {
    options.not_null.push_back(*config.sequence_by);
  }
  return options;
}

bool TargetInfo::guesses_text_sequence(std::span<const iceberg::Field> inferred,
                                       std::span<const iceberg::Field> declared) const {
  const std::string column = config.sequence_by.value_or("");
  const iceberg::Field* field = formats::find_field(inferred, column);
  return field != nullptr && field->type.id == iceberg::TypeId::String && !computes(column) &&
         formats::find_field(declared, column) == nullptr && formats::find_field(stored_fields(), column) == nullptr;
}

}  // namespace floeline::sources
