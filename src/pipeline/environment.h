#pragma once

#include "base/context.h"
#include "config/catalogs/catalogs.h"
#include "config/pipeline.h"

namespace floeline::cluster {
class Cluster;
class Scheduler;
}  // namespace floeline::cluster

namespace floeline::engine {
class Engine;
}

namespace floeline::sources {
class Streams;
}

namespace floeline::sql {
class Session;
}

namespace floeline::pipeline {

class PlannedTables;
class RunObserver;
class SharedReads;

std::shared_ptr<engine::Engine> engine_in_process(const Context& context);

/// What every command runs in.
struct Environment {
  const Context& context;
  config::Catalogs& catalogs;
  /// The flags that select these catalogs, each after a space, for commands that messages suggest.
  std::string catalog_flags;
  /// If set, runs take turns at it. Opening one takes longer than all the rest of a small run.
  sql::Session* session = nullptr;
  RunObserver* observer = nullptr;
  /// If set, it serves every run. Otherwise each has its own.
  sources::Streams* streams = nullptr;
  /// If set, stages run on its cluster.
  cluster::Scheduler* scheduler = nullptr;
  /// For loads and maintenance, and for pipelines that have none of their own.
  config::Spark spark;
  /// What runs the stages. `cluster` is for maintenance, which has tasks of its own. See for_one_run().
  std::shared_ptr<engine::Engine> engine = engine_in_process(context);
  std::shared_ptr<cluster::Cluster> cluster;
  /// The pipelines of the folder that have yet to run, in order.
  std::span<const config::Pipeline> later_pipelines;
  /// If set, sources are read as these tables, where they are among them. For planning only.
  const PlannedTables* planned = nullptr;
  /// If set, it has what other runs have read of the sources that they have in common.
  const SharedReads* shared_reads = nullptr;
};

/// With a scheduler, the same environment with an engine on its cluster, which removes what its tasks leave.
Environment for_one_run(const Environment& environment, const std::optional<config::Spark>& spark = std::nullopt);

/// One run of a pipeline or a load.
struct RunIdentity {
  std::string pipeline;
  std::string id;
  /// What `now()` means throughout.
  std::int64_t time_ms = 0;

  /// `plan` and `verify` have no id, and write nothing.
  [[nodiscard]] bool is_preview() const { return id.empty(); }
};

}  // namespace floeline::pipeline
