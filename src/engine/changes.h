#pragma once

#include <functional>
#include <optional>
#include <string>

#include "data/columns/change_type.h"
#include "data/merge/merge_rules.h"
#include "data/merge/ordering.h"
#include "data/merge/ownership.h"
#include "data/merge/remap.h"
#include "engine/row_audit.h"

namespace floeline::engine {

/// A table in which to find the rows that have a change set's identifiers.
struct Lookup {
  iceberg::Table table;
  iceberg::Schema schema;
  /// The columns of `schema` that hold the identifier.
  std::vector<int> key;
};

/// Where to find what data::EarlierRows holds.
struct Lookups {
  std::optional<Lookup> tombstones;
  std::optional<Lookup> stored;
  std::optional<Lookup> sequences;
  std::optional<Lookup> kept_events;
};

/// What the tables beside a target must gain, with `_change_type` last. Null where they do not apply.
struct SideRows {
  exec::RowSourcePtr tombstones;
  exec::RowSourcePtr sequences;
  /// As in data::Patched.
  exec::RowSourcePtr incomplete;
  /// As in data::Versions. The versions take the place of the changes, which are of no more use.
  exec::RowSourcePtr versions;
  exec::RowSourcePtr events;
};

/// The rows that a run wants in a table, wherever they are held, on their way into it. The calls come in this order.
class Changes {
 public:
  virtual ~Changes() = default;

  [[nodiscard]] virtual const data::MergeRules& rules() const = 0;

  /// As data::ChangeSet::add().
  virtual void add(const exec::RowSourcePtr& rows) = 0;
  /// The same for one step of a transformation, which a rerun may find done.
  virtual void add_step(const std::string& /*step*/, const std::function<exec::RowSourcePtr()>& rows) { add(rows()); }
  [[nodiscard]] virtual std::int64_t row_count() const = 0;
  [[nodiscard]] virtual std::int64_t delete_count() const = 0;
  virtual void finish() = 0;

  /// Withholds the rows that a later tombstone outranks. If the options fold patches, whole rows replace the changes.
  virtual SideRows resolve_order(const data::OrderingOptions& options, const Lookups& lookups) = 0;

  /// Decides everything against a snapshot, and writes nothing. It may be called again, for another.
  virtual void merge(const iceberg::Table& table, const iceberg::Snapshot* base, const data::Ownership& ownership) = 0;
  [[nodiscard]] virtual const data::ChangeCounts& counts() const = 0;
  /// As data::Merge::rows_to_write().
  [[nodiscard]] virtual exec::RowSourcePtr rows_to_write() const = 0;

  /// Withholds the rows to write that fail an audit, from the next merge on.
  virtual std::vector<Tally> quarantine_failing(sql::Session& session, std::span<const RowAudit> audits,
                                                BadRows& set_aside) = 0;
  [[nodiscard]] virtual bool withholds_rows() const = 0;

  virtual iceberg::FileChanges write() = 0;
  /// As data::remap(), for what write() gave.
  virtual std::optional<iceberg::FileChanges> remap(const data::WrittenChange& change, const iceberg::Table& table,
                                                    std::span<const iceberg::FieldId> unique_by) = 0;
  /// Keeps the rows under the table for restore_changes(), and gives where. Empty if it cannot.
  virtual std::string save(const iceberg::Table& table) = 0;
};

}  // namespace floeline::engine
