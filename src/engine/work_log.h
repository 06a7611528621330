#pragma once

#include <functional>
#include <string>

#include "data/merge/change_set.h"
#include "data/write/write_log.h"

namespace floeline::engine {

/// Where one target's finished work is recorded for a rerun.
class WorkLog : public data::WriteLog {
 public:
  /// Has `produce` add rows to the change set, or else restores those that it added in an earlier run. `step` tells it
  /// from the run's other steps.
  virtual void add_rows(data::ChangeSet& changes, const std::string& step, const std::function<void()>& produce) = 0;

  // A cluster's tasks keep records of their own.

  /// A folder that a rerun is given too, or empty.
  virtual std::string shared_folder() = 0;
  /// Whether table files may be recorded there, and reused from there. If so, they are from now on shared.
  virtual bool share_files() = 0;
  virtual void note_reuse() = 0;
  /// How many ways the first run divided its work.
  [[nodiscard]] virtual std::size_t parallelism() const = 0;
};

}  // namespace floeline::engine
