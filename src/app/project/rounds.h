#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "app/project/lane.h"
#include "app/project/project.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/publish/delivery.h"
#include "pipeline/run.h"

namespace floeline::app {

using RunReporter = std::function<void(const pipeline::RunResult&)>;

/// Runs a project's selected pipelines, each once those that it depends on have ended. Independent ones run side by
/// side, as far as cores and memory allow, and one that has the machine to itself has all of the memory.
class Rounds {
 public:
  /// The references must outlive it, and it must outlive the tables in its results.
  Rounds(const pipeline::Environment& environment, const Project& project, const pipeline::DeliveryOptions& delivery);

  /// Reports each result on the caller's thread, in the pipelines' order. A failure holds back only what reads from it.
  std::vector<pipeline::RunResult> play(const pipeline::RunOptions& options, const RunReporter& report);

 private:
  class Round;

  const pipeline::Environment& environment_;
  const Project& project_;
  pipeline::Dependencies dependencies_;
  /// For each pipeline, the later ones that wait for it.
  pipeline::Edges followers_;
  std::deque<pipeline::Delivery> deliveries_;
  std::size_t most_lanes_;
  /// Made as they are needed.
  std::deque<Lane> lanes_;
};

}  // namespace floeline::app
