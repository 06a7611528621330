#pragma once

#include "observability/stream.h"
#include "pipeline/environment.h"
#include "sql/session.h"

namespace floeline::app {

/// Where a pipeline runs beside others. It has a share of the memory, and its own DuckDB, connections and counts.
class Lane {
 public:
  /// One of `count`. `main` and `stream`, which is its observer, must outlive it.
  Lane(const pipeline::Environment& main, observability::Stream& stream, int count)
      : memory_(main.context.memory, count),
        stream_(main.context.clock, &stream),
        context_{.clock = main.context.clock,
                 .random = main.context.random,
                 .pool = main.context.pool,
                 .memory = memory_,
                 .events = stream_.events(),
                 .stop_requested = main.context.stop_requested,
                 .spill_dir = main.context.spill_dir,
                 .tuning = main.context.tuning},
        catalogs_(main.catalogs.reopened(context_)),
        session_(context_),
        catalog_flags_(main.catalog_flags) {}

  [[nodiscard]] pipeline::Environment environment() {
    return {.context = context_,
            .catalogs = catalogs_,
            .catalog_flags = catalog_flags_,
            .session = &session_,
            .observer = &stream_};
  }

 private:
  MemoryBudget memory_;
  observability::Stream stream_;
  Context context_;
  config::Catalogs catalogs_;
  sql::Session session_;
  std::string catalog_flags_;
};

}  // namespace floeline::app
