#pragma once

#include "commit/state.h"
#include "engine/engine.h"
#include "pipeline/environment.h"

namespace floeline::pipeline {

/// A source table, fixed at one snapshot for the whole of a run: its rows whole, or as net changes.
class TableReader {
 public:
  /// At main as it is now, or else at `offset`, which must be readable. `config` must outlive this.
  TableReader(const Environment& environment, const config::Source& config,
              const commit::TableOffset* offset = nullptr);

  [[nodiscard]] const std::string& name() const { return config_.name; }
  [[nodiscard]] const config::TableSource& config() const { return std::get<config::TableSource>(config_.kind); }
  [[nodiscard]] const iceberg::Table& table() const { return table_; }
  [[nodiscard]] const iceberg::Schema& schema() const { return *schema_; }
  [[nodiscard]] const iceberg::Snapshot* snapshot() const { return snapshot_; }
  [[nodiscard]] std::vector<std::string> identifier_names() const;

  /// Where a target stands once it has taken everything here.
  [[nodiscard]] commit::TableOffset offset() const { return offset_at(snapshot_); }
  /// Where one stands that has taken everything up to `snapshot`, or nothing for null.
  [[nodiscard]] commit::TableOffset offset_at(const iceberg::Snapshot* snapshot) const;

  /// Why changes cannot be read from there, if they cannot.
  [[nodiscard]] std::optional<std::string> why_unreadable(const commit::TableOffset& since) const;
  /// Whether the offset is this snapshot or one of its ancestors.
  [[nodiscard]] bool descends_from(const commit::TableOffset& offset) const;
  /// False if the snapshots since show that no row changed.
  [[nodiscard]] bool may_have_changed(const commit::TableOffset& since) const;
  /// Columns in which the rows are known to be unique both there and here, or none.
  [[nodiscard]] std::vector<iceberg::FieldId> unique_by(const commit::TableOffset& since) const;

  [[nodiscard]] exec::RowSourcePtr whole(const iceberg::Expression& filter = {},
                                         const std::optional<engine::KeyMatch>& match = std::nullopt) const;
  [[nodiscard]] exec::RowSourcePtr whole_at(const commit::TableOffset& offset) const;
  /// Read once for each offset, however many targets ask.
  const data::RowDiff& changes(const commit::TableOffset& since);
  /// The changes to these columns alone, which ascend. The others are not read, and are NULL.
  /// `key`, as data::net_changes() takes it, is among them.
  const data::RowDiff& changes(const commit::TableOffset& since, const std::vector<int>& columns,
                               const std::vector<int>& key = {});

  /// Whether a column has changed its type since then, so that its old values are in another field.
  [[nodiscard]] bool is_retyped_since(const commit::TableOffset& since) const;

 private:
  [[nodiscard]] iceberg::Schema as_stored_at(const iceberg::Snapshot* snapshot, const iceberg::Schema& schema) const;
  /// Rows of an earlier snapshot in today's types. Reading them throws Input if an old value does not fit its new type.
  [[nodiscard]] exec::RowSourcePtr rows_at(const iceberg::Snapshot* snapshot, const iceberg::Schema& schema) const;

  engine::Engine& engine_;
  const config::Source& config_;
  iceberg::Table table_;
  const iceberg::Snapshot* snapshot_ = nullptr;
  const iceberg::Schema* schema_ = nullptr;
  std::vector<int> identifier_;
  /// By offset, columns and, if only that is at hand, key.
  std::map<std::tuple<std::optional<iceberg::SnapshotId>, std::vector<int>, std::vector<int>>, data::RowDiff> changes_;
};

/// Rows of a diff without their `_change_type`.
exec::RowSourcePtr without_change_type(const exec::RowSourcePtr& changes);

}  // namespace floeline::pipeline
