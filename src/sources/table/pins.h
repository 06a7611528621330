#pragma once

#include "sources/table/table_reader.h"
#include "pipeline/table/target_table.h"

namespace floeline::pipeline {

// A pin is a tag on a source that keeps a target's offset from expiring. The new one is set before publishing and the
// old one removed after, so one of them always holds. Failing at either is a warning: a sync target can heal.

/// The offset is the snapshot that `source` reads.
void set_pin(const Environment& environment, const RunIdentity& run, const TargetTable& target,
             const TableReader& source);
void remove_old_pins(const Environment& environment, const RunIdentity& run, const TargetTable& target,
                     const TableReader& source);

}  // namespace floeline::pipeline
