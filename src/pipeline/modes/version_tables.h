#pragma once

#include "pipeline/modes/write_mode.h"
#include "pipeline/publish/intent.h"
#include "pipeline/publish/side_table.h"

namespace floeline::pipeline {

/// Turns a run's events into changes to a history table's versions, by the stored versions of their rows and the
/// events that those do not show.
///
/// The table of those events is published before the target. If only it is, the same events come again.
class VersionTables final : public SideTables {
 public:
  /// Replaces the intent's changes, which are finished. Everything must outlive this.
  VersionTables(const Environment& environment, const RunIdentity& run, const TargetTable& target, Intent& intent);

  [[nodiscard]] std::vector<SideTable*> changed_tables() override;
  [[nodiscard]] bool still_applies(const iceberg::Table& table) const override;
  [[nodiscard]] bool has_folded() const override { return true; }

 private:
  /// Whether it has events, and not those of a table that was dropped.
  [[nodiscard]] bool has_kept_events() const;
  void shape_events();
  [[nodiscard]] engine::Lookup lookup_of_events();
  void write_events(const exec::RowSourcePtr& rows);

  const Environment& environment_;
  const RunIdentity& run_;
  const TargetTable& target_;
  std::optional<SideTable> events_;
  /// As data::event_columns(), under the names that the side table has for them.
  std::vector<iceberg::Field> event_fields_;
  std::shared_ptr<const WidenedTable> widened_events_;
};

}  // namespace floeline::pipeline
