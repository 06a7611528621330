#include "sources/files/file_columns.h"

#include <algorithm>
#include <set>

#include <arrow/type.h>

#include "base/text.h"
#include "exec/reshape.h"
#include "formats/json/name_index.h"

namespace floeline::pipeline {

formats::FileOptions file_options_for(const TargetTable& target, std::span<const std::string> identifier,
                                      std::vector<iceberg::Field> declared) {
  formats::FileOptions options{.declared = std::move(declared),
                               .target = target.stored_fields(),
                               .may_promote = target.config().on_schema_change != config::OnSchemaChange::Ignore,
                               .identifier = {identifier.begin(), identifier.end()},
                               .format_version = target.format_version()};
  // A NULL identifier is never quarantined: it stops the run, with examples.
  for (iceberg::Field& field : options.target) {
    field.required &= !target.config().patches && std::ranges::none_of(identifier, [&](const auto& name) {
      return equals_ignoring_case(name, field.name);
    });
  }
  // Without a query, an audit's columns are the files' own.
  for (const config::Audit& audit : target.config().is_copy() ? target.config().audits : std::vector<config::Audit>{}) {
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
  if (target.config().sequence_by) {
    options.not_null.push_back(*target.config().sequence_by);
  }
  return options;
}

std::vector<FilePart> parts_of(const std::shared_ptr<formats::FileRowSource>& files,
                               std::span<const iceberg::Field> stored) {
  std::set<std::string> all(std::from_range, files->schema()->field_names());
  std::ranges::for_each(stored, [&](const iceberg::Field& field) { all.insert(field.name); });
  std::vector<FilePart> parts;
  std::size_t first = 0;
  std::size_t end = 0;
  for (const formats::FileHeader& header : files->evidence().headers) {
    std::vector<std::string> lacked;
    if (header.columns) {
      std::ranges::set_difference(all, std::set(std::from_range, *header.columns), std::back_inserter(lacked));
    }
    if (parts.empty() || parts.back().lacked != lacked) {
      parts.push_back({.lacked = std::move(lacked), .has_header = true});
      first = end;
    }
    end += header.split_count;
    parts.back().rows = exec::split_range(files, first, end - first);
    parts.back().has_header &= header.columns.has_value();
  }
  if (parts.size() <= 1) {
    parts.resize(1);
    parts.front().rows = files;
  }
  return parts;
}

/// One odd value in the first file would otherwise put 9 after 10, for good.
void refuse_guessed_text_sequence(const TargetTable& target, const formats::FileRowSource& files,
                                  std::span<const iceberg::Field> declared) {
  const std::string name = target.config().sequence_by.value_or("");
  const iceberg::Field* inferred = formats::find_field(files.evidence().typed, name);
  if (inferred != nullptr && inferred->type.id == iceberg::TypeId::String &&
      std::ranges::none_of(files.evidence().headers, &formats::FileHeader::stores_types) &&
      formats::find_field(declared, name) == nullptr && formats::find_field(target.stored_fields(), name) == nullptr) {
    throw Error(ErrorKind::Config,
                "The values of the sequence column {} show no type but text, in which 9 comes after 10",
                printable(name))
        .with_hint(
            "Declare its type with --column {}:TYPE (columns: in a pipeline), as long, timestamptz or, if that is "
            "meant, string.",
            printable(name));
  }
}

void tell_of_no_rows(const Context& context, const TargetTable& target) {
  if (target.exists()) {
    context.events.info("The files for {} have no rows", target.name());
  } else {
    context.events.info(
        "The files for {} have no rows to show their columns' types, so it is not created yet. To create it from a "
        "header, declare every column with --column NAME:TYPE (columns: in a pipeline).",
        target.name());
  }
}

void warn_of_untyped(const Context& context, const TargetTable& target, std::span<const std::string> untyped) {
  const iceberg::Schema stored{.fields = target.stored_fields()};
  std::vector<std::string> added;
  for (const std::string& name : untyped) {
    const iceberg::Field* field = target.schema().find_ignoring_case(name);
    if (field != nullptr && field->type.id == iceberg::TypeId::String && stored.find_ignoring_case(name) == nullptr) {
      added.push_back(name);
    }
  }
  if (!added.empty()) {
    context.events.warn(
        "{} gets the type string for {}, where every value is NULL. To choose a new column's type, use --column "
        "{}:TYPE (columns: in a pipeline).",
        target.name(), printable(join(added), 200), printable(added.front()));
  }
}

exec::RowSourcePtr no_rows_like(const formats::FileRowSource& files,
                                const std::function<bool(const std::string&)>& is_needed) {
  const std::set<std::string> untyped(std::from_range, files.evidence().untyped);
  arrow::FieldVector fields = files.schema()->fields();
  std::erase_if(fields,
                [&](const auto& field) { return untyped.contains(field->name()) && !is_needed(field->name()); });
  return exec::rows_of(arrow::schema(std::move(fields)), {});
}

}  // namespace floeline::pipeline
