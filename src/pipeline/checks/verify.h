#pragma once

#include "data/columns/change_type.h"
#include "pipeline/environment.h"

namespace floeline::pipeline {

struct Verification {
  std::string table;
  /// Why the target cannot be recomputed, if it cannot.
  std::optional<std::string> skipped;
  /// What it would take to make the table equal to its query, and some of those changes as text.
  data::ChangeCounts differences;
  std::string sample;
};

/// Recomputes each target whole, from its sources as they were when it was last published, and compares. Writes
/// nothing.
std::vector<Verification> verify(const Environment& environment, const config::Pipeline& pipeline);

}  // namespace floeline::pipeline
