#include "pipeline/table/target_table.h"

#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/text.h"
#include "commit/state_recovery.h"
#include "config/columns.h"
#include "data/columns/arrow_types.h"
#include "data/columns/change_type.h"
#include "data/columns/conformed_rows.h"
#include "data/merge/merge_rules.h"
#include "maintenance/automatic.h"
#include "pipeline/observer.h"
#include "pipeline/table/history_columns.h"
#include "pipeline/table/layout.h"
#include "pipeline/table/result_types.h"
#include "pipeline/table/table_definition.h"

namespace floeline::pipeline {
namespace {

using iceberg::Field;
using iceberg::Schema;

constexpr std::string_view kRows = "the rows to write";

exec::SchemaPtr with_types_of(const Schema& columns, const arrow::Schema& rows) {
  arrow::FieldVector fields = rows.fields();
  for (auto& field : fields) {
    if (const Field* column = columns.find(field->name())) {
      field = field->WithType(data::to_arrow(column->type));
    }
  }
  return arrow::schema(std::move(fields));
}

void check_key_type(const Field& field, std::string_view role, bool allows_floats) {
  using enum iceberg::TypeId;
  if (field.type.is_nested() || field.type.id == Variant || field.type.id == Unknown ||
      (field.type.is_floating() && !allows_floats)) {
    throw Error(ErrorKind::Config, "The {} column {} has type {}, which cannot be one", role, printable(field.name),
                iceberg::to_string(field.type))
        .with_hint(
            "Use a column of text, integers, decimals, dates or times. For a file, declare its type: --column "
            "{}:string.",
            printable(field.name));
  }
}

}  // namespace

TargetTable::TargetTable(const Environment& environment, config::Target config, bool is_preview)
    : context_(environment.context),
      engine_(*environment.engine),
      config_(std::move(config)),
      catalog_(environment.catalogs.of(config_.table)),
      is_preview_(is_preview) {
  if (std::optional<iceberg::Table> found = catalog_.find(config_.table.name)) {
    exists_ = true;
    table_ =
        commit::with_recovered_state(environment.context, std::move(*found), catalog_.abilities(config_.table.name));
    if (environment.observer != nullptr) {
      environment.observer->table_opened(config_.table, table_);
    }
    try {
      iceberg::check_writable(*table_.metadata);
    } catch (const Error& error) {
      throw error.at(name());
    }
    state_ = commit::read_state(*table_.metadata, head());
  }
}

void TargetTable::write_as(Writer writer) {
  writer_ = std::move(writer);
  if (exists_) {
    if (const std::string command = table_.metadata->property(kUnfinishedProperty, ""); !command.empty()) {
      throw Error(ErrorKind::Config, "A floeline {} of {} has not finished", printable(command), name())
          .with_hint("Run that command again.");
    }
    erased_ = sources::ErasedRows::read(context_, catalog_, config_.table.name, *table_.metadata);
  }
  stored_rules_ = exists_ ? read_write_rules(*table_.metadata, state_) : std::nullopt;
  const bool names_sequence = config_.sequence_by.has_value();
  rules_ = obey_write_rules(stored_rules_.value_or(WriteRules{}), writer_, config_);
  inherits_sequence_ = config_.sequence_by && !names_sequence;
}

WriteRules TargetTable::stored_rules() const {
  return exists_ ? read_write_rules(*table_.metadata, state_).value_or(WriteRules{}) : WriteRules{};
}

bool TargetTable::changes_sequence() const {
  return stored_rules_ && !stored_rules_->has_sequence(rules_->sequence_by);
}

bool TargetTable::changes_rules() const {
  return changes_sequence() || (stored_rules_ && stored_rules_->patches() != rules_->patches());
}

std::optional<std::string> TargetTable::rules_to_record() const {
  if (!rules_ || !(stored_rules_ || rules_->sequence_by || rules_->patches()) || !(exists_ || has_keys_)) {
    return std::nullopt;
  }
  const Schema& schema = has_keys_ ? schema_ : table_.metadata->schema();
  // A change waits for rows, with which the tables beside the target are emptied.
  if (!has_keys_ &&
      (changes_rules() || (rules_->sequence_by && schema.find_ignoring_case(*rules_->sequence_by) == nullptr))) {
    return std::nullopt;
  }
  std::string text = serialize_write_rules(*rules_, schema);
  return text == table_.metadata->property(kWriteRulesProperty, "") ? std::nullopt : std::optional(std::move(text));
}

void TargetTable::record_rules() const {
  const std::optional<std::string> text = rules_to_record();
  if (!text || head() == nullptr || changes_rules() || !schema_changes_.empty()) {
    return;
  }
  const catalog::TableCommit commit{
      .name = config_.table.name,
      .requirements = {iceberg::AssertTableUuid{table_.metadata->uuid},
                       iceberg::AssertRef{.name = iceberg::kMainBranch, .snapshot_id = head()->id}},
      .updates = {iceberg::SetProperties{{{kWriteRulesProperty, *text}}}}};
  // If another commit comes first, the next run tries again.
  std::ignore = catalog_.commit({&commit, 1});
}

bool TargetTable::has_home() const {
  return table_.metadata || foreseen_ || (foreseen_ = catalog_.foresee(config_.table.name));
}

const iceberg::Table& TargetTable::home() const {
  if (!has_home()) {
    throw Error(ErrorKind::Config, "Spark's tasks need a place for their rows before {} can be created", name())
        .with_hint("Give them one with spark: {{scratch: s3://bucket/folder}}.");
  }
  return table_.metadata ? table_ : *foreseen_;
}

bool TargetTable::holds_rows() const { return commit::may_hold_rows(head()); }

std::vector<Field> TargetTable::stored_fields() const {
  return exists_ ? sources::without_made_by(writer_.mode, table_.metadata->schema().fields) : std::vector<Field>{};
}

std::vector<std::string> TargetTable::identifier_names() const {
  if (!exists_ || !config_.identifier.empty()) {
    return config_.identifier;
  }
  const Schema& stored = table_.metadata->schema();
  std::vector<std::string> names = config::declared_identifier(stored);
  if (config_.write == "history") {
    std::erase(names, sources::kValidFromColumn);
  }
  if (names.empty() && !stored.identifier_ids.empty() && !config_.write) {
    throw Error(ErrorKind::Unsupported, "The identifier of {} lies inside a struct, where rows cannot be matched by it",
                name())
        .with_hint("Choose the write mode append or sync, or name top-level columns as the identifier.");
  }
  return names;
}

void TargetTable::shape_for(const arrow::Schema& rows, std::span<const std::string> identifier, bool applies_changes,
                            std::span<const Field> passed_on) {
  identifier_.clear();
  schema_changes_.clear();
  missing_columns_.clear();
  applies_changes_ = applies_changes && rows.GetFieldIndex(data::kChangeTypeColumn) >= 0;
  Schema incoming = columns_of(*with_types_of(untyped_, rows), exists_ ? &table_.metadata->schema() : nullptr,
                               passed_on, format_version(), applies_changes_);
  if (writer_.mode.keeps_versions) {
    add_validity(incoming, config_);
    for (std::size_t part = 0; lacked_ && part < lacked_->size(); ++part) {
      std::erase_if((*lacked_)[part], [&](const std::string& name) { return sources::is_made_by(writer_.mode, name); });
    }
  }
  exists_ ? evolve(incoming, identifier) : prepare(incoming, identifier);
  find_keys(incoming, identifier);
  find_lacked_columns(incoming);
  if (!writer_.name.empty()) {
    inferred_record_ = record_inferred_types(
        *table_.metadata, exists_ ? stored_inferred_types(*table_.metadata, state_, writer_) : sources::InferredTypes{},
        stored_fields(), schema_, incoming, inferred_rows_);
  }
}

sources::InferredTypes TargetTable::inferred_types() const {
  if (!exists_) {
    return {};
  }
  std::vector<std::string> keys = identifier_names();
  if (writer_.mode.keeps_versions && config_.sequence_by) {
    keys.push_back(*config_.sequence_by);
  }
  return widenable_types(*table_.metadata, stored_inferred_types(*table_.metadata, state_, writer_), keys);
}

std::vector<int> TargetTable::row_identifier() const {
  std::vector<int> columns = identifier_;
  if (writer_.mode.keeps_versions && !columns.empty()) {
    columns.push_back(config::column_index(schema_, sources::kValidFromColumn, "history", name()));
    std::ranges::sort(columns);
  }
  return columns;
}

void TargetTable::assume_shape(std::span<const std::string> identifier) {
  schema_ = table_.metadata->schema();
  find_keys(schema_, identifier);
}

bool TargetTable::would_evolve_for(const arrow::Schema& rows) const {
  const iceberg::TableMetadata& metadata = *table_.metadata;
  const Schema incoming = columns_of(rows, &metadata.schema(), {}, metadata.format_version, false);
  return config_.on_schema_change != config::OnSchemaChange::Ignore &&
         !iceberg::evolve(metadata.schema(), incoming.fields, metadata.last_column_id, metadata.format_version)
              .changes.empty();
}

void TargetTable::take_shape(Schema schema, std::vector<int> identifier) {
  schema_ = std::move(schema);
  identifier_ = std::move(identifier);
}

void TargetTable::prepare(Schema incoming, std::span<const std::string> identifier) {
  iceberg::FieldId last_id = 0;
  iceberg::assign_fresh_ids(incoming.fields, last_id);
  std::vector<std::string> keys(identifier.begin(), identifier.end());
  if (writer_.mode.keeps_versions) {
    check_validity(incoming, config_.sequence_by.transform([&](const std::string& column) {
      return config::column_index(incoming, column, "sequence", kRows);
    }),
                   name());
    keys.emplace_back(sources::kValidFromColumn);
  }
  for (const int column : config::identifier_columns(incoming, keys, kRows)) {
    check_key_type(incoming.fields[column], "identifier", false);
    // An appended table keeps every version of a row, so it must not claim an identifier.
    if (writer_.name.empty() || writer_.mode.replaces_rows) {
      incoming.fields[column].required = true;
      incoming.identifier_ids.push_back(incoming.fields[column].id);
    }
  }
  iceberg::TableDefinition definition = definition_for(config_, incoming, keys, expects_scattered_updates_);
  if (const std::string record = layout_record(config_);
      !record.empty() && !writer_.name.empty() && !writer_.is_load()) {
    definition.properties[layout_property(writer_.name)] = record;
  }
  if (writer_.mode.keeps_versions) {
    // Its ids are settled with the first rows.
    definition.properties[kHistoryProperty] = history_record(incoming, {});
  }
  maintenance::make_self_maintaining(definition, catalog_.abilities(config_.table.name));
  if (is_preview_) {
    table_ = {.name = name(),
              .metadata = std::make_shared<iceberg::TableMetadata>(iceberg::new_table_metadata(definition, "", "", 0))};
  } else {
    table_ = catalog_.prepare(config_.table.name, definition);
  }
  schema_ = table_.metadata->schema();
  if (!writer_.name.empty()) {
    given_columns_ = GivenColumns(engine_, table_, state_, writer_).record(schema_, {});
  }
}

void TargetTable::evolve(const Schema& incoming, std::span<const std::string> identifier) {
  const GivenColumns given(engine_, table_, state_, writer_);
  SchemaChange change = schema_change_for(*table_.metadata, config_, writer_, given,
                                          {.columns = incoming,
                                           .lacked = lacked_ ? &*lacked_ : nullptr,
                                           .identifier = identifier,
                                           .inferred = inferred_rows_ ? &*inferred_rows_ : nullptr,
                                           .retypes = retypes_});
  schema_ = std::move(change.evolution.schema);
  schema_changes_ = std::move(change.evolution.changes);
  replaces_fields_ = change.replaces_fields;
  widens_fields_ = change.widens_fields;
  if (!writer_.name.empty()) {
    given_columns_ = std::move(change.record);
  }
}

void TargetTable::find_lacked_columns(const Schema& incoming) {
  std::set<const Field*> given;
  for (const Field& field : incoming.fields) {
    given.insert(schema_.find_ignoring_case(field.name));
  }
  std::vector<std::string> absent;
  for (const Field& field : schema_.fields) {
    if (!given.contains(&field)) {
      absent.push_back(field.name);
      if (!field.write_default) {
        missing_columns_.push_back(field.name);
      }
    }
  }
  lacked_by_part_.clear();
  if (!writer_.mode.applies_changes || config_.patches) {
    return;
  }
  for (const std::vector<std::string>& names : lacked_ ? *lacked_ : LackedColumns(1, absent)) {
    std::vector<int>& columns = lacked_by_part_.emplace_back();
    for (const std::string& name : names) {
      if (const Field* field = schema_.find_ignoring_case(name)) {
        columns.push_back(static_cast<int>(field - schema_.fields.data()));
      }
    }
  }
  if (lacked_by_part_.size() == 1 && lacked_by_part_.front().empty()) {
    lacked_by_part_.clear();
  }
}

void TargetTable::find_keys(const Schema& incoming, std::span<const std::string> identifier) {
  if (const bool is_history = table_.metadata->properties.contains(kHistoryProperty);
      exists_ && !writer_.name.empty() && is_history != writer_.mode.keeps_versions &&
      (is_history || table_.metadata->schema().find(sources::kValidFromColumn) == nullptr)) {
    throw Error(ErrorKind::Config, "{} {} the versions of its rows", name(), is_history ? "holds" : "does not hold")
        .with_hint("{}, or write to a new table.", is_history ? "Use write: history" : "Use another write mode");
  }
  const auto key_column = [&](const std::string& column, std::string_view role, bool allows_floats) {
    config::column_index(incoming, column, role, kRows);
    const int place = config::column_index(schema_, column, role, name());
    check_key_type(schema_.fields[place], role, allows_floats);
    return place;
  };
  for (const std::string& column : identifier) {
    if (const int place = key_column(column, "identifier", false); !std::ranges::contains(identifier_, place)) {
      identifier_.push_back(place);
    }
  }
  std::ranges::sort(identifier_);
  if (const std::vector<int> declared = config::identifier_columns(schema_, {}, name());
      !declared.empty() && !identifier_.empty() && declared != row_identifier()) {
    throw Error(ErrorKind::Config, "The identifier of {} is {}, not {}", name(),
                printable(join(config::declared_identifier(schema_))), printable(join(identifier)))
        .with_hint("Leave the identifier out to use the table's own, or write to another table.");
  }
  if (config_.sequence_by) {
    if (identifier_.empty()) {
      throw Error(ErrorKind::Config, "A sequence column chooses among rows with one identifier, and {} has none",
                  name())
          .with_hint("Name the identifier too.");
    }
    if (inherits_sequence_ && incoming.find_ignoring_case(*config_.sequence_by) == nullptr) {
      throw Error(ErrorKind::Config, "{} is written with sequence_by: {}, and the rows have no such column", name(),
                  printable(*config_.sequence_by))
          .with_hint(
              "Without it there is no telling which row is newer. Add the column, or to stop ordering the table by it "
              "for every writer, add --replace-rules this once.");
    }
    sequence_ = key_column(*config_.sequence_by, "sequence", true);
  }
  if (writer_.mode.keeps_versions) {
    check_validity(schema_, sequence_, name());
  }
  has_keys_ = true;
}

std::vector<Field> TargetTable::fields_of_part(std::size_t part) const {
  std::vector<Field> fields = data::with_part_column(schema_, lacked_by_part_.size()).fields;
  if (lacked_by_part_.size() > 1) {
    fields.back().write_default = std::to_string(part);
  }
  return fields;
}

exec::RowSourcePtr TargetTable::fit(exec::RowSourcePtr rows, std::size_t part) const {
  std::vector<Field> fields = fields_of_part(part);
  for (Field& field : fields) {
    // The change set checks these, since it knows which rows are deletes.
    field.required = field.required && std::ranges::contains(missing_columns_, field.name) && !applies_changes_ &&
                     !config_.patches && lacked_by_part_.empty();
    // What a patch leaves out is absent, not the default.
    field.write_default = config_.patches ? std::nullopt : field.write_default;
  }
  if (applies_changes_) {
    // One part may have it and another not.
    fields.push_back(
        {.name = data::kChangeTypeColumn, .type = {.id = iceberg::TypeId::String}, .write_default = R"("INSERT")"});
  }
  rows = data::conformed_rows(without_guessed_types(std::move(rows)), fields, "Writing to " + name());
  return erased_ ? erased_->leave_out(std::move(rows), sources::ErasedGroup::Place::Target, schema_.fields) : rows;
}

exec::RowSourcePtr TargetTable::fit_with(exec::RowSourcePtr rows, const Field& other) const {
  std::vector<Field> fields = schema_.fields;
  std::ranges::for_each(fields, [](Field& field) { field.required = false; });
  fields.push_back(other);
  return data::conformed_rows(without_guessed_types(std::move(rows)), fields, "Writing to " + name());
}

exec::RowSourcePtr TargetTable::without_guessed_types(exec::RowSourcePtr rows) const {
  if (untyped_.fields.empty()) {
    return rows;
  }
  // Only format version 3 has a type for nothing but NULL, and it fits any other.
  const std::vector<Field> given = data::from_arrow(*with_types_of(untyped_, *rows->schema()), 3);
  return data::conformed_rows(std::move(rows), given, "Writing to " + name());
}

std::vector<std::string> TargetTable::ignored_layout() const {
  const iceberg::TableMetadata& metadata = *table_.metadata;
  const auto same_term = [](const auto& left, const auto& right) {
    return left.source_id == right.source_id && left.transform == right.transform;
  };
  std::vector<std::string> ignored;
  if (config_.format_version > metadata.format_version) {
    ignored.emplace_back("format version");
  }
  if (!writer_.is_load()) {
    return ignored;
  }
  try {
    if (!config_.partition_by.empty() &&
        !std::ranges::equal(iceberg::parse_partition_spec(schema_, config_.partition_by).fields, metadata.spec().fields,
                            same_term)) {
      ignored.emplace_back("partitioning");
    }
    if (!config_.sort_by.empty() &&
        iceberg::parse_sort_order(schema_, config_.sort_by).fields != metadata.sort_order().fields) {
      ignored.emplace_back("sort order");
    }
  } catch (const Error&) {
    // The terms name a column that has been renamed since, which is no reason to stop.
    ignored.emplace_back("layout");
  }
  for (const auto& [name, value] : config_.properties) {
    const bool is_set_later =
        config_.is_maintained && maintenance::is_retention_property(name, catalog_.abilities(config_.table.name));
    if (metadata.property(name, "") != value && !is_set_later) {
      ignored.push_back(printable(name));
    }
  }
  return ignored;
}

commit::Participant TargetTable::participant() const {
  iceberg::Properties properties;
  if (std::optional<std::string> rules = rules_to_record()) {
    properties[kWriteRulesProperty] = std::move(*rules);
  }
  if (given_columns_ && table_.metadata->property(given_columns_->first, "") != given_columns_->second) {
    properties.insert(*given_columns_);
  }
  if (inferred_record_) {
    properties[kInferredTypesProperty] = *inferred_record_;
  }
  if (writer_.mode.keeps_versions && has_keys_) {
    if (std::string record = history_record(schema_, config_);
        record != table_.metadata->property(kHistoryProperty, "")) {
      properties[kHistoryProperty] = std::move(record);
    }
  }
  return {.catalog = &catalog_,
          .name = config_.table.name,
          .table = table_,
          .is_new = !exists_,
          .schema = schema_,
          .properties = std::move(properties),
          .uses_branch = config_.staging_branch.value_or(true)};
}

void warn_of_missing(const Context& context, const TargetTable& target, std::span<const std::string> columns) {
  if (!columns.empty()) {
    context.events.warn("The rows for {} lack {}, which will be NULL in them", target.name(),
                        printable(join(columns), 200));
  }
}

}  // namespace floeline::pipeline
