#pragma once

#include "commit/state.h"
#include "pipeline/environment.h"

namespace floeline::observability {

/// How far a target is behind one of its sources, or a sink behind its target.
struct Lag {
  /// A source's key, or what tells a sink from the pipeline's others.
  std::string name;
  /// "table", "files", "kafka" or "opensearch", and which one: a table, a pattern, a topic or an index. No secrets.
  std::string kind;
  std::string address;
  /// How many of `unit` are waiting: "commit", "file" or "record".
  std::int64_t pending = 0;
  std::string unit;
  /// When the oldest of them arrived. None if nothing is waiting.
  std::optional<std::int64_t> since_ms;
  /// What the numbers do not say, such as that the source is only a lookup.
  std::string note;
  /// Why it could not be measured.
  std::optional<Error> error;

  [[nodiscard]] std::int64_t age_ms(std::int64_t now_ms) const {
    return std::max<std::int64_t>(now_ms - since_ms.value_or(now_ms), 0);
  }
};

/// A target as it is published now.
struct PublishedTarget {
  const config::Pipeline& pipeline;
  const config::Target& config;
  /// Without metadata until it is created.
  iceberg::Table table;
  /// None until the pipeline has published to it.
  std::optional<commit::PipelineState> state;
};

/// Behind the source as it is now. A failure is in the result.
Lag source_lag(const pipeline::Environment& environment, const PublishedTarget& target, const sources::Source& source);

}  // namespace floeline::observability
