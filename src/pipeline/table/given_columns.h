#pragma once

// Which of a table's fields one writer's rows have given, and in what types. It tells a column that a query has lost or
// changed from one that someone else added or declared.

#include "commit/state.h"
#include "engine/engine.h"
#include "iceberg/metadata/table.h"
#include "iceberg/types/schema_difference.h"
#include "pipeline/table/write_rules.h"

namespace floeline::pipeline {

/// Whether Floeline made the table, in the types of its first rows.
bool was_made_from_rows(const iceberg::TableMetadata& metadata);

class GivenColumns {
 public:
  /// As the table records them. Throws Corrupt if the record is damaged. Everything must outlive this.
  GivenColumns(engine::Engine& engine, const iceberg::Table& table, const commit::TableState& state,
               const Writer& writer);

  /// Whether the difference is a change from what the writer gave before.
  [[nodiscard]] bool is_change(const iceberg::Difference& difference) const;
  /// Whether the writer has given the field at any time.
  [[nodiscard]] bool has_given(iceberg::FieldId id) const;
  /// For a field that it has not given: whether the type is only what earlier rows happened to have.
  [[nodiscard]] bool is_undeclared(iceberg::FieldId id) const;

  /// The table property for rows that have `schema`'s fields apart from these differences.
  [[nodiscard]] std::pair<std::string, std::string> record(const iceberg::Schema& schema,
                                                           std::span<const iceberg::Difference> differences) const;

 private:
  struct Record {
    /// Every field up to this id was given, except those listed.
    iceberg::FieldId last_id = 0;
    std::set<iceberg::FieldId> others;
    /// Where the latest rows differed from the table, their type, or "absent".
    std::map<std::string, std::string> differing;
  };

  void read(const std::string& writer);
  [[nodiscard]] bool is_recorded(iceberg::FieldId id) const;
  [[nodiscard]] bool created_table_with(iceberg::FieldId id) const;
  [[nodiscard]] bool has_published_values(iceberg::FieldId id) const;

  engine::Engine& engine_;
  const iceberg::Table& table_;
  const Writer& writer_;
  /// The writer, or the sync pipeline that it takes over from. Empty if neither has published here.
  std::string predecessor_;
  std::optional<Record> record_;
};

}  // namespace floeline::pipeline
