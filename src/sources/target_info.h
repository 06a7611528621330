#pragma once

#include "config/pipeline.h"
#include "engine/bad_rows.h"
#include "formats/files.h"
#include "sources/erased_rows.h"
#include "sql/analysis/columns_read.h"
#include "sql/syntax/output_names.h"

namespace floeline::sources {

/// What sources and the planner may assume about a write mode.
struct WriteTraits {
  /// The table equals its query over whole sources. So it has one writer, gives up the rows and columns that leave
  /// the query, and can always be recomputed.
  bool owns_table = false;
  /// A row may take the place of a stored one. Otherwise every row is kept.
  bool replaces_rows = false;
  /// Each row is a change to the stored row with its identifier: it may delete it, or leave some columns as they are.
  bool applies_changes = false;
  /// The table has every version of a row, with two columns more than the rows that it is given.
  bool keeps_versions = false;
};

constexpr const char* kValidFromColumn = "valid_from";
constexpr const char* kValidToColumn = "valid_to";

/// Whether the mode fills in the column itself.
bool is_made_by(const WriteTraits& mode, std::string_view column);
std::vector<iceberg::Field> without_made_by(const WriteTraits& mode, std::vector<iceberg::Field> fields);

/// The parts of a table's schema whose types Floeline has inferred, and that may still change with later values.
struct InferredTypes {
  /// Top-level columns.
  std::set<iceberg::FieldId> columns;
  /// Strings, at any depth, that have held no value.
  std::set<iceberg::FieldId> untyped;

  bool operator==(const InferredTypes&) const = default;
};

/// For a source whose rows are kept beside the target. It reads its batches as if to append them there.
struct Keeping {
  /// Those of the rows so far.
  std::vector<iceberg::Field> columns;
  /// What the source gave before is not among them, or not whole, so it must be given again.
  bool starts_afresh = false;
};

/// What a source may know of the target that reads it.
struct TargetInfo {
  /// With the write rules that it leaves to the table.
  config::Target config;
  std::shared_ptr<const sql::Query> query;
  sql::OutputNames names;
  sql::ColumnsRead columns_read;
  /// As the run found it. It has no metadata if it does not exist.
  iceberg::Table table;
  std::vector<std::string> identifier;
  WriteTraits mode;
  /// Each row passes through the query once, in a batch of files, records or changes.
  bool reads_batches = false;
  /// How many of its sources are streams.
  std::size_t stream_count = 0;
  /// Rows also come to it from a second batch, or from another pipeline.
  bool has_several_origins = false;
  /// Where to set aside the records that cannot be read.
  std::shared_ptr<engine::BadRows> bad_rows;
  InferredTypes inferred;
  std::optional<Keeping> keeping;
  /// Null unless rows were erased from the table.
  std::shared_ptr<const ErasedRows> erased;

  [[nodiscard]] std::string name() const { return config.table.to_string(); }
  [[nodiscard]] bool exists() const { return table.metadata != nullptr; }
  [[nodiscard]] const iceberg::Snapshot* head() const { return exists() ? table.metadata->head() : nullptr; }
  [[nodiscard]] bool holds_rows() const;
  [[nodiscard]] std::vector<iceberg::Field> stored_fields() const;
  [[nodiscard]] int format_version() const { return exists() ? table.metadata->format_version : config.format_version; }
  /// Whether the query or processor may give the name to something other than a source's column.
  [[nodiscard]] bool computes(std::string_view column) const { return config.processor || names.computes(column); }

  /// Whether the result or an audit may depend on a source's column of that name.
  [[nodiscard]] bool uses(std::string_view column) const;
  [[nodiscard]] bool is_named_by_audit(std::string_view column) const;

  /// How to read records whose columns go into the target as they are.
  [[nodiscard]] formats::FileOptions file_options(std::vector<iceberg::Field> declared) const;
  /// Whether the sequence column is new to the table, and text only because its values show no other type. One odd
  /// value in the first batch would then put 9 after 10, for good.
  [[nodiscard]] bool guesses_text_sequence(std::span<const iceberg::Field> inferred,
                                           std::span<const iceberg::Field> declared) const;
};

using TargetInfoPtr = std::shared_ptr<const TargetInfo>;

}  // namespace floeline::sources
