#include "app/project/rounds.h"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <ranges>

#include "env/run.h"
#include "observability/status.h"
#include "pipeline/shared_reads.h"
#include "sources/streams.h"

namespace floeline::app {
namespace {

using pipeline::RunResult;

/// Users' code is promised one thread at a time. Sinks and topics have threads and buffers that no share counts.
bool must_run_alone(const config::Pipeline& pipeline) {
  return pipeline::reads_streams(pipeline) || std::ranges::any_of(pipeline.targets, [](const config::Target& target) {
           return target.processor != nullptr || !target.sinks.empty();
         });
}

bool is_paused(const pipeline::Environment& environment, const config::Pipeline& pipeline, const RunResult& failed) {
  return failed.error->kind() == ErrorKind::Config && !pipeline.fault &&
         observability::is_paused(environment, pipeline);
}

std::size_t most_lanes_in(const pipeline::Environment& environment) {
  const Context& context = environment.context;
  const bool can_share = dynamic_cast<observability::Stream*>(environment.observer) != nullptr &&
                         environment.scheduler == nullptr && environment.streams == nullptr;
  return can_share ? context.memory.affordable_runs(static_cast<int>(context.pool.threads())) : 1;
}

}  // namespace

class Rounds::Round {
 public:
  Round(Rounds& rounds, const pipeline::RunOptions& options)
      : rounds_(rounds),
        pipelines_(rounds.project_.selected),
        options_(options),
        shared_reads_(rounds.environment_.context.memory, rounds.environment_.catalogs, pipelines_),
        awaited_(pipelines_.size()),
        results_(pipelines_.size()),
        causes_(pipelines_.size()) {
    for (const std::size_t follower : std::views::join(rounds.followers_)) {
      ++awaited_[follower];
    }
    for (std::size_t i = 0; i < pipelines_.size(); ++i) {
      awaited_[i] == 0 ? void(ready_.insert(i)) : void();
    }
  }

  std::vector<RunResult> play(const RunReporter& report) {
    std::vector<RunResult> reported;
    while (reported.size() < pipelines_.size()) {
      if (!start_next()) {
        wait_for_a_lane();
      }
      while (reported.size() < pipelines_.size() && results_[reported.size()]) {
        report(reported.emplace_back(*results_[reported.size()]));
      }
    }
    return reported;
  }

 private:
  struct Running {
    std::size_t place = 0;
    std::future<RunResult> result;
  };

  /// False if the first that is ready has to wait, or none is.
  bool start_next() {
    if (ready_.empty()) {
      return false;
    }
    const std::size_t next = *ready_.begin();
    const std::optional<std::size_t> cause = cause_of_hold(next);
    const std::optional<Error> obstacle = why_not_run(next, cause);
    const bool needs_all =
        rounds_.most_lanes_ == 1 || must_run_alone(pipelines_[next]) || short_of_memory_.contains(next);
    if (!obstacle && running_.size() >= (needs_all ? 1 : rounds_.most_lanes_)) {
      return false;
    }
    ready_.erase(next);
    if (obstacle) {
      causes_[next] = pipelines_[next].fault ? std::nullopt : cause;
      finish(next, not_run(pipelines_[next], *obstacle));
    } else if (needs_all || (running_.empty() && ready_.empty())) {
      finish(next, run(rounds_.environment_, next));
    } else {
      start_in_lane(next);
    }
    return true;
  }

  /// The pipeline whose own failure holds this one back. The readers of a paused one must follow its rollback.
  [[nodiscard]] std::optional<std::size_t> cause_of_hold(std::size_t place) const {
    for (const std::size_t source : rounds_.dependencies_.sources[place]) {
      if (!interrupted_ && results_[source]->error &&
          !is_paused(rounds_.environment_, pipelines_[source], *results_[source])) {
        return causes_[source].value_or(source);
      }
    }
    return interrupted_;
  }

  [[nodiscard]] std::optional<Error> why_not_run(std::size_t place, std::optional<std::size_t> cause) const {
    if (!cause || pipelines_[place].fault) {
      return pipelines_[place].fault;
    }
    const ErrorKind kind = results_[*cause]->error->kind();
    return Error(kind == ErrorKind::Audit ? ErrorKind::Input : kind, "{} was not run, because {} did not finish",
                 pipelines_[place].name, pipelines_[*cause].name);
  }

  [[nodiscard]] RunResult not_run(const config::Pipeline& pipeline, const Error& obstacle) const {
    const auto result = [&] { return RunResult{.pipeline = pipeline.name, .error = obstacle}; };
    // Too little may be known of a faulty one to record it.
    return pipeline.fault ? result() : pipeline::watched(rounds_.environment_, pipeline, result);
  }

  RunResult run(pipeline::Environment environment, std::size_t place) {
    const config::Pipeline& pipeline = pipelines_[place];
    const std::span all = rounds_.project_.all;
    environment.later_pipelines = {std::ranges::find(all, pipeline.name, &config::Pipeline::name) + 1, all.end()};
    environment.shared_reads = environment.scheduler == nullptr ? &shared_reads_ : nullptr;
    // A backfill plans within a run.
    environment.session = options_.backfill ? nullptr : environment.session;
    return pipeline::watched(environment, pipeline, [&] {
      return rounds_.deliveries_[place].around([&] {
        if (environment.streams != nullptr && environment.streams->is_gathering(pipeline.name)) {
          return RunResult{.pipeline = pipeline.name};
        }
        return (environment.catalogs.env().empty() ? pipeline::run : env::run)(environment, pipeline, options_);
      });
    });
  }

  void start_in_lane(std::size_t place) {
    std::size_t lane = 0;
    while (running_.contains(lane)) {
      ++lane;
    }
    if (const pipeline::Environment& main = rounds_.environment_; lane == rounds_.lanes_.size()) {
      rounds_.lanes_.emplace_back(main, dynamic_cast<observability::Stream&>(*main.observer), rounds_.most_lanes_);
    }
    const auto work = [this, place, lane, environment = rounds_.lanes_[lane].environment()] {
      RunResult result = run(environment, place);
      const std::scoped_lock lock(mutex_);
      ended_lanes_.push_back(lane);
      has_ended_.notify_one();
      return result;
    };
    running_.emplace(lane, Running{place, std::async(std::launch::async, work)});
  }

  void wait_for_a_lane() {
    std::unique_lock lock(mutex_);
    has_ended_.wait(lock, [this] { return !ended_lanes_.empty(); });
    const std::vector<std::size_t> lanes = std::exchange(ended_lanes_, {});
    lock.unlock();
    for (const std::size_t lane : lanes) {
      auto [place, future] = std::move(running_.extract(lane).mapped());
      if (RunResult result = future.get(); result.error && sql::is_out_of_memory(*result.error)) {
        rounds_.environment_.context.events.info("{} needs more than its share of the memory, so it runs again alone",
                                                 result.pipeline);
        short_of_memory_.insert(place);
        ready_.insert(place);
      } else {
        finish(place, std::move(result));
      }
    }
  }

  void finish(std::size_t place, RunResult result) {
    if (!interrupted_ && result.error && result.error->kind() == ErrorKind::Interrupted) {
      interrupted_ = place;
    }
    results_[place] = std::move(result);
    for (const std::size_t follower : rounds_.followers_[place]) {
      --awaited_[follower] == 0 ? void(ready_.insert(follower)) : void();
    }
  }

  Rounds& rounds_;
  std::span<const config::Pipeline> pipelines_;
  const pipeline::RunOptions& options_;
  pipeline::SharedReads shared_reads_;
  /// How many pipelines each still waits for.
  std::vector<std::size_t> awaited_;
  std::set<std::size_t> ready_;
  std::set<std::size_t> short_of_memory_;
  std::optional<std::size_t> interrupted_;
  std::vector<std::optional<RunResult>> results_;
  /// For each that was held back.
  std::vector<std::optional<std::size_t>> causes_;
  std::mutex mutex_;
  std::condition_variable has_ended_;
  std::vector<std::size_t> ended_lanes_;
  /// By lane. Last, since destroying it waits for them.
  std::map<std::size_t, Running> running_;
};

Rounds::Rounds(const pipeline::Environment& environment, const Project& project,
               const pipeline::DeliveryOptions& delivery)
    : environment_(environment),
      project_(project),
      dependencies_(environment.catalogs, project.selected),
      followers_(project.selected.size()),
      most_lanes_(most_lanes_in(environment)) {
  for (std::size_t i = 0; i < project.selected.size(); ++i) {
    deliveries_.emplace_back(environment, project.selected[i], delivery);
    // Two that touch one table keep their order, whichever of them writes it.
    for (const pipeline::Edges* edges :
         {&dependencies_.sources, &dependencies_.references, &dependencies_.same_targets}) {
      for (const std::size_t other : (*edges)[i]) {
        other == i ? void() : void(followers_[std::min(i, other)].insert(std::max(i, other)));
      }
    }
  }
}

std::vector<RunResult> Rounds::play(const pipeline::RunOptions& options, const RunReporter& report) {
  return Round(*this, options).play(report);
}

}  // namespace floeline::app
