#include "app/workspace.h"

#include "cluster/scheduler.h"

namespace floeline::app {

Runtime& Workspace::runtime() {
  if (!runtime_) {
    runtime_.emplace(options, stream, stop_requested_, options.runs_on_spark ? host.open_scheduler() : nullptr);
    session_.emplace(runtime_->environment().context);
  }
  return *runtime_;
}

pipeline::Environment Workspace::sharing_sql() {
  pipeline::Environment shared = environment();
  shared.session = &session_.value();
  return shared;
}

}  // namespace floeline::app
