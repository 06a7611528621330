#include "pipeline/shared_reads.h"

#include <algorithm>

#include "remote/locations.h"
#include "sources/source.h"

namespace floeline::pipeline {
namespace {

/// Small enough to fit in what the process may take beyond the shares of the limit.
std::int64_t cache_bytes_within(const MemoryBudget& memory) {
  constexpr std::int64_t kMostBytes = std::int64_t{512} << 20;
  return std::min(memory.limit_bytes() / 16, kMostBytes);
}

}  // namespace

SharedReads::SharedReads(const MemoryBudget& memory, const config::Catalogs& catalogs,
                         std::span<const config::Pipeline> pipelines)
    : cache_(cache_bytes_within(memory)) {
  std::set<std::string> seen;
  for (const config::Pipeline& pipeline : pipelines) {
    for (const sources::SourcePtr& source : pipeline.sources) {
      if (source->table() != nullptr && !seen.insert(catalogs.key_of(*source->table())).second) {
        common_sources_.insert(catalogs.key_of(*source->table()));
      }
    }
  }
}

void SharedReads::serve(const config::Catalogs& catalogs, const config::TableRef& name, iceberg::Table& table) const {
  if (remote::is_object_location(table.metadata->location) && common_sources_.contains(catalogs.key_of(name))) {
    table.storage = cache_.over(table.storage);
  }
}

}  // namespace floeline::pipeline
