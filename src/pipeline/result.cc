#include "pipeline/result.h"

#include <algorithm>

namespace floeline::pipeline {

std::vector<TargetResult> sum_of(const std::vector<TargetResult>& earlier, std::vector<TargetResult> later) {
  for (std::size_t i = 0; i < earlier.size(); ++i) {
    later[i].is_published |= earlier[i].is_published;
    later[i].is_resumed |= earlier[i].is_resumed;
    later[i].recompute_reason = later[i].recompute_reason.or_else([&] { return earlier[i].recompute_reason; });
    later[i].counts.inserted += earlier[i].counts.inserted;
    later[i].counts.updated += earlier[i].counts.updated;
    later[i].counts.deleted += earlier[i].counts.deleted;
    later[i].quarantined += earlier[i].quarantined;
  }
  return later;
}

std::string_view RunResult::outcome() const {
  if (error) {
    return error->kind() == ErrorKind::Audit ? "audit_failed" : "failed";
  }
  if (failure()) {
    return "sink_behind";
  }
  if (std::ranges::any_of(targets, [](const TargetResult& target) { return target.branch.has_value(); })) {
    return "staged";
  }
  return std::ranges::any_of(targets, &TargetResult::is_published) ? "published" : "up_to_date";
}

bool RunResult::is_resumed() const { return std::ranges::any_of(targets, &TargetResult::is_resumed); }

bool RunResult::is_news() const {
  return outcome() != "up_to_date" || std::ranges::any_of(sinks, [](const sinks::Report& sink) {
           return sink.upserted + sink.deleted + sink.skipped > 0;
         });
}

std::optional<Error> RunResult::failure() const {
  std::optional<Error> worst = error;
  for (const sinks::Report& sink : sinks) {
    if (sink.error &&
        (!worst || (worst->kind() == ErrorKind::Transient && sink.error->kind() != ErrorKind::Transient))) {
      worst = sink.error;
    }
  }
  return worst;
}

}  // namespace floeline::pipeline
