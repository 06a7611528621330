#pragma once

#include "observability/stream.h"

namespace floeline::observability {

struct Metric {
  enum class Kind : std::uint8_t { Counter, Gauge };

  /// The name ends in the unit, if that is bytes or seconds.
  std::string_view name;
  Kind kind = Kind::Counter;
  std::string_view help;
};

using Labels = std::map<std::string, std::string>;

/// What a counter gained, or what a gauge now reads.
struct Sample {
  const Metric* metric = nullptr;
  Labels labels;
  /// Empty withdraws a gauge that could not be read, so that its last reading is not mistaken for the current one.
  std::optional<double> value;
};

/// Turns results into metric samples, which a subclass exports in its own format. docs/operating.md lists them.
class MetricsOutlet : public Outlet {
 public:
  explicit MetricsOutlet(const pipeline::Environment& environment) : environment_(environment) {}

  /// Records the run's metrics and, at intervals, measures the pipeline's lag.
  void run_ended(const WatchedRun& run, const pipeline::RunResult& result) override;
  void measured(const PipelineStatus& status) override;
  void diagnosed(const maintenance::Diagnosis& diagnosis) override;
  void maintained(const maintenance::MaintenanceResult& result) override;

 protected:
  /// Exports the samples. `run_id` may be empty.
  virtual void record(std::span<const Sample> samples, const std::string& run_id) = 0;

 private:
  struct Tracked {
    std::optional<std::int64_t> measured_ms;
    /// The samples of rounds that had nothing to do, summed until the next record().
    std::vector<Sample> held_back;
  };

  const pipeline::Environment& environment_;
  std::map<std::string, Tracked> pipelines_;
};

}  // namespace floeline::observability
