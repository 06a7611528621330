#pragma once

#include "observability/metrics.h"

namespace floeline::observability {

/// Writes metrics as log lines in CloudWatch's embedded metric format, which CloudWatch extracts from any log.
class EmfOutlet final : public MetricsOutlet {
 public:
  using LineWriter = std::function<void(const std::string&)>;

  EmfOutlet(const pipeline::Environment& environment, LineWriter write)
      : MetricsOutlet(environment), clock_(environment.context.clock), write_(std::move(write)) {}

 private:
  void record(std::span<const Sample> samples, const std::string& run_id) override;

  Clock& clock_;
  LineWriter write_;
};

}  // namespace floeline::observability
