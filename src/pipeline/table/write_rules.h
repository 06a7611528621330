#pragma once

// A table remembers its `sequence_by` and `on_update`, so that every writer obeys them. docs/stored-state.md gives the
// form.

#include <set>

#include "commit/state.h"
#include "sources/target_info.h"

namespace floeline::pipeline {

constexpr const char* kWriteRulesProperty = "floeline.write-rules";

/// The name under which loads keep their state. No pipeline can have it.
constexpr const char* kLoadPipeline = "floeline.load";

struct WriteRules {
  /// The sequence column, as it is named now.
  std::optional<std::string> sequence_by;
  /// Those whose settings name each rule. A rule lasts while it has any, and a pipeline among them may change it.
  std::set<std::string> sequence_writers;
  std::set<std::string> patch_writers;

  [[nodiscard]] bool patches() const { return !patch_writers.empty(); }
  [[nodiscard]] bool has_sequence(const std::optional<std::string>& column) const;
};

/// Who writes to a table, and how.
struct Writer {
  std::string name;
  sources::WriteTraits mode;
  /// --replace-rules
  bool replaces_rules = false;
  /// Its sequence column is a place in a topic, which means nothing to another writer.
  bool orders_by_position = false;

  [[nodiscard]] bool is_load() const { return name == kLoadPipeline; }
};

/// None if the table has never had any. Throws Corrupt if the property is damaged, or from a later release.
std::optional<WriteRules> read_write_rules(const iceberg::TableMetadata& metadata, const commit::TableState& state);
/// Throws Config if the schema lacks the sequence column.
std::string serialize_write_rules(const WriteRules& rules, const iceberg::Schema& schema);

/// The rules that the table has once `writer` has published. `config` gains those that it leaves to the table. Throws
/// Config if it contradicts one that it may not change.
WriteRules obey_write_rules(WriteRules rules, const Writer& writer, config::Target& config);

/// The field's present name, and then those that it had before.
std::vector<std::string> names_of_field(const iceberg::TableMetadata& metadata, const iceberg::Field& field);

}  // namespace floeline::pipeline
