#include "pipeline/run_scope.h"

namespace floeline::pipeline {

RunScope::RunScope(const Environment& environment, const config::Pipeline& pipeline, RunIdentity run,
                   RunOptions options)
    : environment(environment),
      pipeline(pipeline),
      run(std::move(run)),
      options(std::move(options)),
      session(environment.session == nullptr ? own_session.emplace(environment.context) : *environment.session),
      streams(environment.streams == nullptr ? own_streams.emplace(environment.context) : *environment.streams) {
  session.set_time(clock_ms());
}

TableReader& RunScope::reader(const config::Source& source) {
  const auto found = as_of.find(source.name);
  const auto* offset = found == as_of.end() ? nullptr : std::get_if<commit::TableOffset>(&found->second);
  return readers.try_emplace(source.name, environment, source, offset).first->second;
}

std::vector<AuditInput> RunScope::tables_for_audits() {
  std::vector<AuditInput> inputs;
  for (const config::Source& source : pipeline.sources) {
    if (const auto* table = std::get_if<config::TableSource>(&source.kind)) {
      const TableReader& opened = reader(source);
      const std::string ref = opened.snapshot() == nullptr ? "" : fmt::format("@{}", opened.snapshot()->id);
      inputs.push_back(
          {.name = {.name = source.name}, .rows = opened.whole(), .address = table->table.to_string() + ref});
    }
  }
  return inputs;
}

}  // namespace floeline::pipeline
