#include "observability/lag.h"

#include "pipeline/run_context.h"
#include "sources/source.h"

namespace floeline::observability {

Lag source_lag(const pipeline::Environment& environment, const PublishedTarget& target, const sources::Source& source) {
  Lag lag{.name = source.name,
          .kind = std::string(source.traits.kind),
          .address = source.address(),
          .unit = std::string(source.traits.unit)};
  const commit::Offset* offset = commit::find_offset(target.state ? &*target.state : nullptr, source.name);
  if (target.state && offset == nullptr) {
    lag.note = "not followed";
    return lag;
  }
  try {
    pipeline::RunContext run_context(environment, target.pipeline);
    const sources::Backlog backlog = source.backlog(run_context.reading(), {target.config.table, target.table}, offset);
    lag.pending = backlog.pending;
    lag.since_ms = backlog.since_ms;
    lag.note = backlog.note;
  } catch (...) {
    lag.error = current_error();
  }
  return lag;
}

}  // namespace floeline::observability
