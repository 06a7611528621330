#pragma once

#include "iceberg/metadata/metadata.h"

namespace floeline::lifecycle {

/// Names may be dotted, for a member of a struct. They apply in this order.
struct ColumnEdits {
  std::vector<std::pair<std::string, std::string>> renamed;
  std::vector<std::string> dropped;
  std::vector<iceberg::Field> added;
  std::vector<iceberg::Field> retyped;
  std::optional<std::vector<std::string>> identifier;
};

struct ColumnChanges {
  iceberg::Schema schema;
  /// The table's, with those that name a column brought up to date.
  iceberg::Properties properties;
  /// Where Iceberg has no promotion: by its id, each new field's predecessor, whose values it is to take.
  std::map<iceberg::FieldId, iceberg::Field> replaced;
  bool changes_identifier = false;
  /// Empty if the table is as asked already, as it is when a command is run again.
  std::vector<std::string> phrases;
};

/// Throws Config for an edit that would leave the table unreadable, or its writers unable to go on.
ColumnChanges change_columns(const iceberg::TableMetadata& metadata, const ColumnEdits& edits);

}  // namespace floeline::lifecycle
