#pragma once

#include "cluster/scheduler.h"
#include "cluster/worker.h"

namespace floeline::test {

/// A cluster in this thread. As Spark may, it runs a stage's tasks in any order, repeats some whose results it has
/// lost, and tries a failing one again.
class InlineScheduler final : public cluster::Scheduler {
 public:
  InlineScheduler(const Context& context, cluster::WorkerOptions equipment, std::size_t slots = 3)
      : random_(context.random), worker_(context, std::move(equipment)), slots_(slots) {}

  std::size_t start(const config::Spark& /*settings*/) override { return slots_; }

  std::vector<std::string> run(const std::string& stage, const std::vector<std::string>& tasks,
                               const Progress& progress) override {
    constexpr int kAttempts = 3;
    std::vector<std::string> results(tasks.size());
    const std::size_t first = random_.below(tasks.size());
    for (std::size_t done = 0; done < tasks.size(); ++done) {
      progress(done);
      before_task(stage);
      const std::size_t task = (first + done) % tasks.size();
      cluster::Worker::Outcome outcome = worker_.run(tasks[task]);
      for (int attempt = 1; attempt < kAttempts && must_repeat(outcome); ++attempt) {
        outcome = worker_.run(tasks[task]);
      }
      if (outcome.failure) {
        return {outcome.result};
      }
      results[task] = std::move(outcome.result);
    }
    return results;
  }

  cluster::FrameResults call_with_frames(const cluster::FrameCall& /*call*/, const Progress& /*progress*/) override {
    throw Error(ErrorKind::Unsupported, "Only Spark has DataFrames");
  }

  std::function<void(const std::string& stage)> before_task = [](const std::string&) {};
  bool loses_results = true;

 private:
  bool must_repeat(const cluster::Worker::Outcome& outcome) {
    return outcome.failure ? outcome.failure->kind() == ErrorKind::Transient : loses_results && random_.below(10) == 0;
  }

  Random& random_;
  cluster::Worker worker_;
  std::size_t slots_;
};

}  // namespace floeline::test
