#pragma once

// What the clock means to a target.

#include <optional>
#include <string>
#include <vector>

#include "iceberg/types/schema.h"

namespace floeline::pipeline {

class RunContext;
struct TargetPlan;

struct TimeDependence {
  /// The target's columns that only say when a row was written.
  std::vector<int> stamps;
  /// Set if the rest of the result depends on the time: the first call that makes it so.
  std::optional<std::string> call;
  /// It depends on the date alone.
  bool is_daily = false;
};

/// For a plan whose target has its shape. Throws Config if the result depends on the time and the target's write mode
/// cannot follow that.
TimeDependence find_time_dependence(const TargetPlan& plan);

/// Whether the result may differ from that of the last run for the time alone.
bool has_time_moved(const RunContext& run_context, const TargetPlan& plan);

/// What the state's logic ends with, so that a later run knows which fields hold stamps.
std::string note_of_stamps(const TargetPlan& plan);

bool has_new_stamps(const TargetPlan& plan);

/// The target's columns by which two rows are told apart: all but its stamps, once the stored rows have them.
std::vector<int> compared_columns(const TargetPlan& plan);

/// Whether a published state's logic notes the column as a stamp.
bool has_stamp(const std::string& logic, iceberg::FieldId id);

}  // namespace floeline::pipeline
