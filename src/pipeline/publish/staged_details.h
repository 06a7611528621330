#pragma once

#include <string>

#include "data/columns/change_type.h"

namespace floeline::pipeline {

/// What a run that stops on its branch leaves for `publish`, beside the snapshot.
struct StagedDetails {
  data::ChangeCounts counts;
  std::int64_t quarantined = 0;
  std::string recompute_reason;
  /// Where an upsert's change set is saved. The branch cannot stand in for it: a row that changed nothing there may
  /// change what another writes before it is published.
  std::string changes_location;
  /// Its rows were patched from the stored ones, or left on a cluster, and so hold only while those stay the same.
  bool needs_same_rows = false;

  [[nodiscard]] std::string to_json() const;
  /// Throws Corrupt.
  static StagedDetails parse(const std::string& text);
};

}  // namespace floeline::pipeline
