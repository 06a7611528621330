#pragma once

#include "sources/table/table_offset.h"
#include "sources/table/table_source.h"

namespace floeline::sources {

/// A source table, fixed at one snapshot for the whole of a run: its rows whole, or as net changes.
class TableReader {
 public:
  /// At main as it is now, or else at `offset`, which must be readable. `source` must outlive this.
  TableReader(ReadContext& reading, const TableSource& source, const std::optional<TableOffset>& offset = std::nullopt);

  /// Moves to a new, empty snapshot if a service would expire this one before the next run. Only the first call does
  /// anything, and it must come before any rows are read.
  void renew_head(ReadContext& reading);

  [[nodiscard]] const TableSource& source() const { return source_; }
  [[nodiscard]] const iceberg::Table& table() const { return table_; }
  [[nodiscard]] const iceberg::Schema& schema() const { return *schema_; }
  [[nodiscard]] const iceberg::Snapshot* snapshot() const { return snapshot_; }
  [[nodiscard]] std::vector<std::string> identifier_names() const;

  /// Where a target stands once it has taken everything here.
  [[nodiscard]] TableOffset offset() const { return offset_at(snapshot_); }
  /// Where one stands that has taken everything up to `snapshot`, or nothing for null.
  [[nodiscard]] TableOffset offset_at(const iceberg::Snapshot* snapshot) const;
  /// The same for one that took it before any later change of a column's type.
  [[nodiscard]] TableOffset offset_when_made(const iceberg::Snapshot& snapshot) const;

  /// Why changes cannot be read from there, if they cannot.
  [[nodiscard]] std::optional<std::string> why_unreadable(const TableOffset& since) const;
  /// Whether the offset is this snapshot or one of its ancestors.
  [[nodiscard]] bool descends_from(const TableOffset& offset) const;
  /// False if the snapshots since show that no row changed.
  [[nodiscard]] bool may_have_changed(const TableOffset& since) const;
  /// Columns in which the rows are known to be unique both there and here, or none.
  [[nodiscard]] std::vector<iceberg::FieldId> unique_by(const TableOffset& since) const;

  [[nodiscard]] exec::RowSourcePtr whole(const iceberg::Expression& filter = {},
                                         const std::optional<engine::KeyMatch>& match = std::nullopt) const;
  [[nodiscard]] exec::RowSourcePtr whole_at(const TableOffset& offset) const;
  /// As VersionedInput::changes(). They are read once for each offset, however many targets ask.
  const data::RowDiff& changes(const TableOffset& since, const std::vector<int>& columns, const std::vector<int>& key);

  [[nodiscard]] SourceSize size(const TableOffset& since, const iceberg::Expression& filter,
                                std::span<const int> columns) const;

  /// Whether a column has changed its type since then, so that its old values are in another field.
  [[nodiscard]] bool is_retyped_since(const TableOffset& since) const;

 private:
  void load(ReadContext& reading, const std::optional<TableOffset>& offset);
  /// With the fields that its names stood for when the offset was taken. The snapshot's own schema may be older.
  [[nodiscard]] iceberg::Schema as_read_at(const TableOffset& offset, const iceberg::Schema& schema) const;
  /// The rows at an offset in today's types. Reading them throws Input if an old value does not fit its new type.
  [[nodiscard]] exec::RowSourcePtr rows_at(const TableOffset& offset, const iceberg::Schema& schema) const;

  const Context& context_;
  engine::Engine& engine_;
  const TableSource& source_;
  bool may_renew_;
  iceberg::Table table_;
  const iceberg::Snapshot* snapshot_ = nullptr;
  const iceberg::Schema* schema_ = nullptr;
  std::vector<int> identifier_;
  /// By offset, columns and, if only that is at hand, key.
  std::map<std::tuple<std::optional<iceberg::SnapshotId>, std::vector<int>, std::vector<int>>, data::RowDiff> changes_;
};

}  // namespace floeline::sources
