#include "observability/emf.h"

#include <nlohmann/json.hpp>

#include "base/json/json.h"
#include "base/text.h"

namespace floeline::observability {
namespace {

/// CloudWatch takes only printable ASCII, and at most 1,024 characters of it.
std::string dimension_value(std::string_view text) {
  constexpr std::size_t kLongest = 1024;
  std::string value;
  for (const unsigned char byte : text) {
    value += byte >= ' ' && byte <= '~' ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return trim(value).empty() ? "-" : value.substr(0, kLongest);
}

std::string_view unit_of(const Metric& metric) {
  return metric.name.ends_with("_bytes") ? "Bytes" : metric.name.ends_with("_seconds") ? "Seconds" : "Count";
}

}  // namespace

void EmfOutlet::record(std::span<const Sample> samples, const std::string& run_id) {
  // A line has one value for each dimension, so each set of labels needs its own.
  std::map<Labels, std::vector<const Sample*>> lines;
  for (const Sample& sample : samples) {
    if (sample.value) {
      lines[sample.labels].push_back(&sample);
    }
  }
  for (const auto& [labels, members] : lines) {
    Json line = run_id.empty() ? Json::object() : Json::object({{"run_id", run_id}});
    Json dimensions = Json::array();
    for (const auto& [name, value] : labels) {
      dimensions.push_back(name);
      line[name] = dimension_value(value);
    }
    Json metrics = Json::array();
    for (const Sample* sample : members) {
      metrics.push_back({{"Name", sample->metric->name}, {"Unit", unit_of(*sample->metric)}});
      line[sample->metric->name] = *sample->value;
    }
    const Json directive = {{"Namespace", "Floeline"}, {"Dimensions", Json::array({dimensions})}, {"Metrics", metrics}};
    line["_aws"] = {{"Timestamp", clock_.now_ms()}, {"CloudWatchMetrics", Json::array({directive})}};
    write_(dump_json(line));
  }
}

}  // namespace floeline::observability
