#pragma once

#include <memory>
#include <optional>

#include "cluster/tasks/task_context.h"

namespace floeline::cluster {

/// Runs tasks on an executor, one at a time, and keeps its connections between them.
class Worker {
 public:
  struct Outcome {
    /// For the driver.
    std::string result;
    /// Also in the result. Only a Transient one is worth another attempt.
    std::optional<Error> failure;
  };

  /// The options' kinds of task are added to those of this layer.
  Worker(const Context& context, WorkerOptions options);

  Outcome run(std::string_view task);

  // The two ends of a FrameCall.

  exec::RowStream read(std::string_view task);
  Outcome keep(std::string_view task, exec::RowStream rows);

 private:
  using Work = std::function<Json(TaskContext&, const Json& task)>;

  Outcome attempt(std::string_view task, const Work& work);
  /// Does the work, unless the checkpoint has its result.
  Json perform(const Json& task, const Work& work);

  std::map<std::string, TaskKind> kinds_;
  WorkerContext worker_;
};

}  // namespace floeline::cluster
