#pragma once

// A pin is a tag on a source table that keeps a target's offset from expiring. The new one is set before publishing and
// the old one removed after, so one of them always holds. Failing at either is a warning: a sync target can heal.

#include "sources/table/table_reader.h"

namespace floeline::sources {

/// The target that a pin is for.
struct PinOwner {
  iceberg::Table table;
  /// As the pipeline spells it.
  std::string name;
  /// The table is only prepared, and this run creates it.
  bool is_new = false;
};

/// What comes before the snapshot's id in a pin's name. The UUID keeps a staging copy of a pipeline from moving
/// production's pins.
std::string pin_prefix(const std::string& pipeline, const iceberg::TableMetadata& target);

/// Pins the snapshot that `source` reads.
void set_pin(ReadContext& reading, const PinOwner& target, const TableReader& source);
/// The same, before the run has read anything, if the source's snapshots are thinned and the run may outlast this one.
void pin_before_long_read(ReadContext& reading, const PinOwner& target, const TableReader& source,
                          std::optional<iceberg::SnapshotId> since);
void remove_old_pins(ReadContext& reading, const PinOwner& target, const TableReader& source);

}  // namespace floeline::sources
