#pragma once

#include "sources/source.h"

namespace floeline::pipeline {

struct SourceUse {
  const sources::Source* source = nullptr;
  sources::Use use;
  /// It gives batches, and the target needs all the rows that it has ever given.
  bool is_kept = false;

  [[nodiscard]] bool is_batch() const { return source->traits.gives_batches && !is_kept; }
};

/// Sets `is_kept` where a run could not get the target right from a source's new rows alone.
void choose_kept_sources(const config::Target& config, const sql::Query& query, std::span<SourceUse> uses);

}  // namespace floeline::pipeline
