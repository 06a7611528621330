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

/// The table beside a target whose name ends so.
config::Target side_target(const config::Target& target, std::string_view suffix);
/// Those that a rollback takes back with the target.
std::vector<config::Target> ordering_targets(const config::Target& target);
/// All that the target may have, in the order in which they are published, before it.
std::vector<config::Target> side_targets(const config::Target& target);

/// The target's configuration with the write rules that its table remembers, which may call for more side tables.
config::Target with_stored_rules(const Environment& environment, config::Target target);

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

/// It gains only the records that it does not hold, so setting one aside twice, as a rerun or a recompute does, is
/// harmless. Its other rows go if their `pipeline` and `reason` are among `retried`.
std::unique_ptr<SideTable> quarantine_table_for(const Environment& environment, const RunIdentity& run,
                                                const config::Target& target, engine::BadRows& quarantine,
                                                const exec::RowSourcePtr& retried = nullptr);

}  // namespace floeline::pipeline
