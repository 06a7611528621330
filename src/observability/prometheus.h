#pragma once

#include "observability/http_server.h"
#include "observability/metrics.h"

namespace floeline::observability {

/// Serves /metrics in Prometheus's text format, and /healthz and /readyz for a supervisor such as Kubernetes.
class PrometheusOutlet final : public MetricsOutlet {
 public:
  /// Throws Usage if it cannot listen.
  PrometheusOutlet(const pipeline::Environment& environment, const std::string& host, int port);

  [[nodiscard]] int port() const { return server_.port(); }

  void run_ended(const WatchedRun& run, const pipeline::RunResult& result) override;
  void maintained(const maintenance::MaintenanceResult& result) override;

 private:
  struct Family {
    const Metric* metric = nullptr;
    std::map<Labels, double> values;
  };

  void record(std::span<const Sample> samples, const std::string& run_id) override;
  WebReply answer(const WebRequest& request);
  [[nodiscard]] std::string exposition() const;
  [[nodiscard]] WebReply readiness() const;

  std::mutex mutex_;
  std::map<std::string_view, Family> families_;
  /// The pipelines whose latest run failed, with the kind of its error.
  std::map<std::string, ErrorKind> failing_;
  bool has_finished_work_ = false;
  /// Declared last, so that the server stops before the members that it reads are destroyed.
  HttpServer server_;
};

}  // namespace floeline::observability
