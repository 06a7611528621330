#pragma once

#include "pipeline/run.h"
#include "sources/read_context.h"

namespace floeline::pipeline {

/// What the targets of one run share.
class RunContext {
 public:
  RunContext(const Environment& environment, const config::Pipeline& pipeline, RunIdentity run,
             RunOptions options = {});
  /// For a command that only looks.
  RunContext(const Environment& environment, const config::Pipeline& pipeline, RunOptions options = {});
  ~RunContext();
  RunContext(const RunContext&) = delete;
  RunContext& operator=(const RunContext&) = delete;

  /// What `now()` is in queries and audits.
  [[nodiscard]] std::int64_t clock_ms() const { return options.at_ms.value_or(run.time_ms); }
  [[nodiscard]] engine::Engine& engine() const { return *environment.engine; }
  [[nodiscard]] Events& events() const { return environment.context.events; }
  [[nodiscard]] sources::ReadContext& reading() { return reading_; }
  /// Opened on first use, since that takes longer than all the rest of a small load.
  sql::Session& session();

  const Environment& environment;
  const config::Pipeline& pipeline;
  const RunIdentity run;
  const RunOptions options;

 private:
  std::optional<sources::Streams> own_streams_;
  sources::ReadContext reading_;
  std::optional<sql::Session> own_session_;
  sql::Session* session_ = nullptr;
};

}  // namespace floeline::pipeline
