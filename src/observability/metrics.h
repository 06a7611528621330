#pragma once

#include "observability/stream.h"

namespace floeline::observability {

struct Metric {
  enum class Kind : std::uint8_t { Counter, Gauge };

  /// It ends in its unit, if that is bytes or seconds.
  std::string_view name;
  Kind kind = Kind::Counter;
  std::string_view help;
};

using Labels = std::map<std::string, std::string>;

/// What a counter gained, or what a gauge now reads.
struct Sample {
  const Metric* metric = nullptr;
  Labels labels;
  /// None withdraws a gauge that could not be read, so that its last reading does not pass for the present one.
  std::optional<double> value;
};

/// Turns signals into samples, the same for every format. docs/operating.md lists them.
class MetricsOutlet : public Outlet {
 public:
  explicit MetricsOutlet(const pipeline::Environment& environment) : environment_(environment) {}

  /// Now and then it also measures the pipeline's lag.
  void run_ended(const WatchedRun& run, const pipeline::RunResult& result) override;
  void measured(const PipelineStatus& status) override;
  void diagnosed(const maintenance::Diagnosis& diagnosis) override;
  void maintained(const maintenance::MaintenanceResult& result) override;

 protected:
  /// `run_id` may be empty.
  virtual void record(std::span<const Sample> samples, const std::string& run_id) = 0;

 private:
  struct Tracked {
    std::optional<std::int64_t> measured_ms;
    /// What rounds with nothing to do have added since the last samples.
    std::vector<Sample> held_back;
  };

  const pipeline::Environment& environment_;
  std::map<std::string, Tracked> pipelines_;
};

}  // namespace floeline::observability
