#pragma once

#include "commit/publisher.h"
#include "config/pipeline.h"
#include "exec/rows.h"
#include "pipeline/environment.h"
#include "pipeline/table/inferred_types.h"
#include "pipeline/table/schema_change.h"

namespace floeline::pipeline {

/// While `floeline alter` or `drop` has changed only some of a table and those beside it, this has that command's name.
constexpr const char* kUnfinishedProperty = "floeline.unfinished";

/// A target's table as a run finds it, and the shape that the run's rows give it.
class TargetTable {
 public:
  /// Looks the table up. A preview leaves the catalog alone, and cannot be written to.
  TargetTable(const Environment& environment, config::Target config, bool is_preview = false);

  /// Says who writes. The table's write rules then hold, and config() gains those that it leaves out. The schema
  /// follows the writer's rows as its mode says; with no writer it only ever widens.
  void write_as(Writer writer);
  /// Call it before shape_for(), unless the input lacks exactly the columns that its rows do not have.
  void expect_lacking(LackedColumns lacked) { lacked_ = std::move(lacked); }
  /// Likewise, for columns that SQL gives a type only for want of one. Here they have `unknown` in its place.
  void expect_untyped(std::vector<iceberg::Field> columns) { untyped_ = {.fields = std::move(columns)}; }

  /// Likewise, for rows whose types come from files or records.
  void expect_inferred(InferredRows rows) { inferred_rows_ = std::move(rows); }

  /// Likewise. A column then takes any other type that its rows have, and keeps its values.
  void expect_retyping() { retypes_ = true; }
  /// Settles the schema and the identifier for rows like these: prepares the table if there is none, and otherwise
  /// evolves it as `on_schema_change` says. With `applies_changes`, `_change_type` is an instruction, not a column.
  /// `passed_on` are source columns that may be among the rows. The members below that speak of columns need it. For a
  /// table that exists, it may be called again.
  void shape_for(const arrow::Schema& rows, std::span<const std::string> identifier, bool applies_changes,
                 std::span<const iceberg::Field> passed_on = {});

  /// The same for rows that are taken to have the table's own columns, until a processor has given some.
  void assume_shape(std::span<const std::string> identifier);

  /// Whether shape_for() would change the schema of a table that exists, or refuse to.
  [[nodiscard]] bool would_evolve_for(const arrow::Schema& rows) const;

  /// Call it before shape_for(). A new table is then laid out for small batches of updates to any of its rows.
  void expect_scattered_updates() { expects_scattered_updates_ = true; }

  /// In place of shape_for(), for rows that come from the table's own snapshots.
  void take_shape(iceberg::Schema schema, std::vector<int> identifier);

  /// Such rows in the table's columns and types, with `_change_type` last if it applies. Reading them throws Input if a
  /// value does not fit. `part` is their place in what expect_lacking() was given.
  [[nodiscard]] exec::RowSourcePtr fit(exec::RowSourcePtr rows, std::size_t part = 0) const;

  /// The same, with one more column of the rows last.
  [[nodiscard]] exec::RowSourcePtr fit_with(exec::RowSourcePtr rows, const iceberg::Field& other) const;
  /// The columns of its change set. Conforming rows to them fills in the number of their part.
  [[nodiscard]] std::vector<iceberg::Field> fields_of_part(std::size_t part) const;

  [[nodiscard]] const config::Target& config() const { return config_; }
  /// Changes must come before shape_for().
  config::Target& config() { return config_; }
  [[nodiscard]] std::string name() const { return config_.table.to_string(); }
  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] bool holds_rows() const;
  /// Needs exists() or shape_for().
  [[nodiscard]] const iceberg::Table& table() const { return table_; }
  /// The same, or before that a stand-in at the place where it will be. Throws Config if the catalog cannot tell.
  [[nodiscard]] const iceberg::Table& home() const;
  [[nodiscard]] bool has_home() const;
  [[nodiscard]] const iceberg::Snapshot* head() const { return exists_ ? table_.metadata->head() : nullptr; }
  [[nodiscard]] const commit::TableState& state() const { return state_; }
  /// The columns that the table has now, if it exists, less those that the write mode makes.
  [[nodiscard]] std::vector<iceberg::Field> stored_fields() const;
  /// Null unless rows were erased from it. Known after write_as().
  [[nodiscard]] const std::shared_ptr<const sources::ErasedRows>& erased() const { return erased_; }
  /// The configured identifier, or else the table's own.
  [[nodiscard]] std::vector<std::string> identifier_names() const;
  [[nodiscard]] int format_version() const {
    return exists_ ? table_.metadata->format_version : config_.format_version;
  }

  [[nodiscard]] const iceberg::Schema& schema() const { return schema_; }
  [[nodiscard]] const std::vector<int>& identifier() const { return identifier_; }
  /// What tells the table's rows apart: for a history, the identifier and `valid_from`.
  [[nodiscard]] std::vector<int> row_identifier() const;
  [[nodiscard]] bool applies_changes() const { return applies_changes_; }
  [[nodiscard]] std::optional<int> sequence() const { return sequence_; }
  /// What shape_for() found worth telling the user.
  [[nodiscard]] const std::vector<std::string>& schema_changes() const { return schema_changes_; }
  [[nodiscard]] const std::vector<std::string>& missing_columns() const { return missing_columns_; }

  /// As in data::MergeRules.
  [[nodiscard]] const std::vector<std::vector<int>>& lacked_by_part() const { return lacked_by_part_; }
  /// Whether the schema drops a field, or gives its name to one of another type.
  [[nodiscard]] bool replaces_fields() const { return replaces_fields_; }

  /// Whether such a field takes over the stored values of the one that it replaces, which the run must then rewrite.
  [[nodiscard]] bool widens_fields() const { return widens_fields_; }
  /// The stored types that may yet widen. It needs write_as().
  [[nodiscard]] sources::InferredTypes inferred_types() const;
  /// As the table has them, before this run.
  [[nodiscard]] WriteRules stored_rules() const;
  /// Whether this run changes the sequence column, or else on_update, that the table remembers.
  [[nodiscard]] bool changes_sequence() const;
  [[nodiscard]] bool changes_rules() const;
  /// Whether the table has yet to record the write rules that it is published with.
  [[nodiscard]] bool has_rules_to_record() const { return rules_to_record().has_value(); }
  /// For a run with nothing to publish: records rules that the table has always been written by, in a commit of their
  /// own.
  void record_rules() const;

  /// What the writer asks for that the existing table does not have and will not be given, such as "format version".
  [[nodiscard]] std::vector<std::string> ignored_layout() const;

  /// With nothing to propose or audit yet.
  [[nodiscard]] commit::Participant participant() const;

 private:
  void prepare(iceberg::Schema incoming, std::span<const std::string> identifier);
  void evolve(const iceberg::Schema& incoming, std::span<const std::string> identifier);
  [[nodiscard]] exec::RowSourcePtr without_guessed_types(exec::RowSourcePtr rows) const;
  void find_lacked_columns(const iceberg::Schema& incoming);
  [[nodiscard]] std::optional<std::string> rules_to_record() const;
  void find_keys(const iceberg::Schema& incoming, std::span<const std::string> identifier);

  const Context& context_;
  engine::Engine& engine_;
  config::Target config_;
  catalog::Catalog& catalog_;
  bool is_preview_;
  bool exists_ = false;
  bool expects_scattered_updates_ = false;
  bool retypes_ = false;
  iceberg::Table table_;
  mutable std::optional<iceberg::Table> foreseen_;
  commit::TableState state_;
  std::shared_ptr<const sources::ErasedRows> erased_;
  iceberg::Schema schema_;
  std::vector<int> identifier_;
  std::optional<int> sequence_;
  bool applies_changes_ = false;
  std::vector<std::string> schema_changes_;
  std::vector<std::string> missing_columns_;
  /// Its name is empty until write_as().
  Writer writer_;
  std::optional<WriteRules> stored_rules_;
  std::optional<WriteRules> rules_;
  bool inherits_sequence_ = false;
  std::optional<LackedColumns> lacked_;
  iceberg::Schema untyped_;
  std::vector<std::vector<int>> lacked_by_part_;
  bool replaces_fields_ = false;
  bool widens_fields_ = false;
  std::optional<InferredRows> inferred_rows_;
  /// The table property, if this run changes it.
  std::optional<std::string> inferred_record_;
  bool has_keys_ = false;
  std::optional<std::pair<std::string, std::string>> given_columns_;
};

/// Says nothing if there are no `columns`.
void warn_of_missing(const Context& context, const TargetTable& target, std::span<const std::string> columns);

}  // namespace floeline::pipeline
