#pragma once

#include <set>
#include <span>
#include <string>

#include "base/memory_budget.h"
#include "config/catalogs/catalogs.h"
#include "config/pipeline.h"
#include "io/read_cache.h"

namespace floeline::pipeline {

/// Lets the pipelines of one round fetch from an object store only once what several of them read. The system already
/// does that for local files.
class SharedReads {
 public:
  SharedReads(const MemoryBudget& memory, const config::Catalogs& catalogs,
              std::span<const config::Pipeline> pipelines);

  /// If it is such a source, has the table read through the cache.
  void serve(const config::Catalogs& catalogs, const config::TableRef& name, iceberg::Table& table) const;

 private:
  io::ReadCache cache_;
  std::set<std::string> common_sources_;
};

}  // namespace floeline::pipeline
