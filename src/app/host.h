#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "exec/processor.h"

namespace floeline::cluster {
class Scheduler;
}

namespace floeline::app {

/// A processor, with what it declares for its target.
struct LoadedProcessor {
  exec::Processor processor;
  std::vector<std::string> identifier;
  /// Each in YAML, as a pipeline file would write it.
  std::vector<std::string> audits;
};

/// What the program around the commands provides: `floeline` itself, a service's own program, or Python.
struct Host {
  /// What `cpp:` can name.
  std::vector<LoadedProcessor> compiled;
  /// For `python: module:function` in a pipeline file in `folder`. A program without Python hands its whole command
  /// over to one that has it, here and in open_scheduler, so both are called before any work is done.
  std::function<LoadedProcessor(const std::string& reference, const std::string& folder, bool runs_on_spark)>
      load_python;
  /// For `--engine spark`.
  std::function<std::unique_ptr<cluster::Scheduler>()> open_scheduler;
  /// If set, gives the traceback of the latest failure in users' code, once.
  std::function<std::string()> take_traceback;
};

}  // namespace floeline::app
