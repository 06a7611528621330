#include "observability/prometheus.h"

#include "base/text.h"

namespace floeline::observability {
namespace {

std::string label_text(const Labels& labels) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : labels) {
    std::string escaped;
    // printable() leaves valid UTF-8 on one line, so only backslashes and quotes need escaping.
    for (const char letter : printable(value, 1024)) {
      escaped += letter == '\\' || letter == '"' ? std::string{'\\', letter} : std::string{letter};
    }
    pairs.push_back(fmt::format("{}=\"{}\"", name, escaped));
  }
  return join(pairs, ",");
}

}  // namespace

PrometheusOutlet::PrometheusOutlet(const pipeline::Environment& environment, const std::string& host, int port)
    : MetricsOutlet(environment), server_(host, port, [this](const WebRequest& request) { return answer(request); }) {}

void PrometheusOutlet::run_ended(const WatchedRun& run, const pipeline::RunResult& result) {
  {
    const std::scoped_lock lock(mutex_);
    has_finished_work_ = true;
    failing_.erase(result.pipeline);
    if (result.error) {
      failing_[result.pipeline] = result.error->kind();
    }
  }
  MetricsOutlet::run_ended(run, result);
}

void PrometheusOutlet::maintained(const maintenance::MaintenanceResult& result) {
  MetricsOutlet::maintained(result);
  const std::scoped_lock lock(mutex_);
  has_finished_work_ = true;
}

void PrometheusOutlet::record(std::span<const Sample> samples, const std::string& /*run_id*/) {
  const std::scoped_lock lock(mutex_);
  for (const Sample& sample : samples) {
    Family& family = families_.try_emplace(sample.metric->name, sample.metric).first->second;
    if (!sample.value) {
      family.values.erase(sample.labels);
    } else if (sample.metric->kind == Metric::Kind::Counter) {
      family.values[sample.labels] += *sample.value;
    } else {
      family.values[sample.labels] = *sample.value;
    }
  }
}

std::string PrometheusOutlet::exposition() const {
  std::string text;
  for (const auto& [stem, family] : families_) {
    const bool is_counter = family.metric->kind == Metric::Kind::Counter;
    const std::string name = fmt::format("floeline_{}{}", stem, is_counter ? "_total" : "");
    text +=
        fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, family.metric->help, is_counter ? "counter" : "gauge");
    for (const auto& [labels, value] : family.values) {
      text += fmt::format("{}{{{}}} {}\n", name, label_text(labels), value);
    }
  }
  return text;
}

WebReply PrometheusOutlet::readiness() const {
  std::string problems = has_finished_work_ ? "" : "no run has ended yet\n";
  for (const auto& [pipeline, kind] : failing_) {
    problems += fmt::format("{} failed: {}\n", pipeline, to_string(kind));
  }
  return problems.empty() ? WebReply{.body = "ready\n"} : WebReply{.status = 503, .body = problems};
}

WebReply PrometheusOutlet::answer(const WebRequest& request) {
  const std::scoped_lock lock(mutex_);
  if (request.path == "/metrics") {
    return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = exposition()};
  }
  if (request.path == "/healthz") {
    return {.body = "ok\n"};
  }
  if (request.path == "/readyz") {
    return readiness();
  }
  return {.status = 404, .body = "There are /metrics, /healthz and /readyz.\n"};
}

}  // namespace floeline::observability
