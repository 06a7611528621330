#pragma once

#include "engine/changes.h"
#include "pipeline/modes/write_mode.h"
#include "pipeline/publish/side_table.h"

namespace floeline::pipeline {

/// Makes an upsert independent of the order of arrival, by what earlier batches left: the tombstones of deletes, and
/// for patches the stored rows with the sequence of each column.
///
/// Its tables are published before the target. If only they are, the same records come again and finish the work.
class OrderingTables final : public SideTables {
 public:
  /// Rewrites the intent, whose change set is finished. Everything must outlive this.
  OrderingTables(const Environment& environment, const RunIdentity& run, const TargetTable& target, Intent& intent);

  [[nodiscard]] std::vector<SideTable*> changed_tables() override;
  [[nodiscard]] bool still_applies(const iceberg::Table& table) const override;
  [[nodiscard]] bool has_folded() const override { return has_folded_; }

 private:
  [[nodiscard]] bool is_in_force(const SideTable& side) const;
  [[nodiscard]] iceberg::Schema schema_of(const SideTable& side, std::vector<iceberg::Field> fields) const;
  [[nodiscard]] std::optional<engine::Lookup> lookup_in(const SideTable& side,
                                                        std::vector<iceberg::Field> fields) const;
  void write(SideTable& side, const exec::RowSourcePtr& rows, bool has_sequence);
  [[nodiscard]] std::int64_t oldest_kept_micros() const;
  [[nodiscard]] exec::RowSourcePtr with_expired(const exec::RowSourcePtr& new_tombstones) const;

  const Environment& environment_;
  const RunIdentity& run_;
  const TargetTable& target_;
  /// As the rows arrived.
  data::MergeRules rules_;
  std::optional<SideTable> tombstones_;
  std::optional<SideTable> sequences_;
  bool has_folded_ = false;
};

}  // namespace floeline::pipeline
