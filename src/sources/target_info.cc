#include "sources/target_info.h"

#include <algorithm>

#include "base/text.h"
#include "commit/state.h"
#include "formats/json/name_index.h"
#include "formats/source_file.h"

namespace floeline::sources {

bool TargetInfo::holds_rows() const { return commit::may_hold_rows(head()); }

std::vector<iceberg::Field> TargetInfo::stored_fields() const {
  return exists() ? table.metadata->schema().fields : std::vector<iceberg::Field>{};
}

formats::FileOptions TargetInfo::file_options(std::vector<iceberg::Field> declared) const {
  formats::FileOptions options{.declared = std::move(declared),
                               .target = stored_fields(),
                               .may_promote = config.on_schema_change != config::OnSchemaChange::Ignore,
                               .identifier = identifier,
                               .format_version = format_version()};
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
