#pragma once

#include <thread>

#include "cluster/scheduler.h"
#include "observability/http_server.h"
#include "observability/stream.h"

namespace floeline::app {

struct MetricsOptions {
  /// If set, it is given each line of CloudWatch's embedded metric format.
  std::function<void(const std::string&)> write_emf;
  std::optional<int> prometheus_port;
  std::string prometheus_host = observability::kLoopback;
};

/// What every command takes.
struct RuntimeOptions {
  std::optional<int> threads;
  std::optional<std::int64_t> memory_limit_bytes;
  std::optional<std::string> spill_dir;
  std::optional<std::string> config_file;
  std::string catalog;
  /// `--env`, or empty.
  std::string env;
  /// How many runtimes share the memory limit.
  int concurrency = 1;
  MetricsOptions metrics;
  /// `--engine spark`
  bool runs_on_spark = false;
};

/// The real world, as an environment for commands.
class Runtime {
 public:
  /// `stream` and `stop_requested` must outlive it. The stream gets outlets for history, metrics and lineage.
  /// With a scheduler, stages run on its cluster.
  Runtime(const RuntimeOptions& options, observability::Stream& stream, const std::atomic<bool>& stop_requested,
          std::unique_ptr<cluster::Scheduler> scheduler = nullptr);
  ~Runtime();

  [[nodiscard]] const pipeline::Environment& environment() const { return environment_; }

  /// The limit is on how far the process grows from when the watch starts. A program that keeps a runtime for many
  /// commands has it watch only during those, since what the program takes in between is its own.
  void watch_memory(bool watches);

 private:
  void add(std::unique_ptr<observability::Outlet> outlet);
  void serve_metrics(const MetricsOptions& options);

  observability::Stream& stream_;
  SystemClock clock_;
  SystemRandom random_;
  MemoryBudget memory_;
  std::int64_t most_growth_bytes_;
  std::jthread memory_watch_;
  ThreadPool pool_;
  Context context_;
  config::Catalogs catalogs_;
  std::unique_ptr<cluster::Scheduler> scheduler_;
  pipeline::Environment environment_;
  std::vector<std::unique_ptr<observability::Outlet>> outlets_;
};

}  // namespace floeline::app
