#pragma once

#include "data/merge/merge_rules.h"
#include "data/merge/ownership.h"
#include "engine/bad_rows.h"
#include "pipeline/table/target_table.h"

namespace floeline::pipeline {

class Publication;

constexpr const char* kQuarantineSuffix = "_quarantine";
constexpr const char* kTombstonesSuffix = "_tombstones";
constexpr const char* kSequencesSuffix = "_sequences";
constexpr const char* kEventsSuffix = "__events";
constexpr const char* kWaitingSuffix = "__waiting";

/// The table beside a target whose name ends so.
config::Target side_target(const config::Target& target, std::string_view suffix);
/// Those that a rollback takes back with the target.
std::vector<config::Target> ordering_targets(const config::Target& target);
/// All that the target may have, in the order in which they are published, before it.
std::vector<config::Target> side_targets(const config::Target& target);

/// The target's configuration with the write rules that its table remembers, which may call for more side tables.
config::Target with_stored_rules(const Environment& environment, config::Target target);

/// The side table's column for one of the target's, which may have been renamed since. Null if it has none.
const iceberg::Field* column_in(const TargetTable& side, const TargetTable& target, const iceberg::Field& field);
/// That column's name, or else the field's own.
std::string name_in(const TargetTable& side, const TargetTable& target, const iceberg::Field& field);

Error not_a_side_table(const TargetTable& side, const TargetTable& target, std::string_view lacked_column);

/// Whether the side table still has the rows that a run read, now that the target has become `table`.
bool is_as_it_was(const Environment& environment, const TargetTable& side, const TargetTable& target,
                  const iceberg::Table& table);

/// A table that Floeline keeps beside a target, and publishes with it.
struct SideTable {
  SideTable(const Environment& environment, config::Target config);
  ~SideTable();

  /// For a table whose shape is settled.
  void merge(const Environment& environment, const RunIdentity& run, const exec::RowSourcePtr& rows,
             data::MergeRules rules, data::Ownership ownership);

  TargetTable table;
  /// Null if there is nothing to write.
  std::unique_ptr<Publication> publication;
};

/// Each of the texts, after the pipeline's name.
exec::RowSourcePtr with_pipeline(const std::string& pipeline, std::span<const std::string> texts);

/// The snapshot of a side table that goes with one of its target's. Null if that has expired, or there was none yet.
const iceberg::Snapshot* snapshot_beside(const iceberg::TableMetadata& side, const iceberg::TableMetadata& target,
                                         const iceberg::Snapshot& published, const std::string& pipeline);

/// By which a quarantine table, whose shape is settled, gains only the records that it does not hold.
data::MergeRules quarantine_rules(const TargetTable& side);

/// Setting a record aside twice, as a rerun or a recompute does, is harmless. The table's other rows go if their
/// `pipeline` and `reason` are among `retried`, or they are this pipeline's from one of the `origins_read_again`.
std::unique_ptr<SideTable> quarantine_table_for(const Environment& environment, const RunIdentity& run,
                                                const TargetTable& target, engine::BadRows& quarantine,
                                                const exec::RowSourcePtr& retried = nullptr,
                                                std::span<const std::string> origins_read_again = {});

}  // namespace floeline::pipeline
