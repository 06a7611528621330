#include "sql/duckdb/memory_growth.h"

#include <algorithm>
#include <fstream>

#include <arrow/memory_pool.h>
#include <malloc.h>
#include <unistd.h>

namespace floeline::sql {
namespace {

/// A smaller limit still makes rows spill. It is not enforced, since the batches in flight alone could exceed it.
constexpr std::int64_t kSmallestEnforcedLimit = std::int64_t{512} << 20;

/// Without mapped files, which the system can drop.
std::int64_t resident_bytes() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::int64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

}  // namespace

MemoryGrowth::MemoryGrowth(const MemoryBudget& budget)
    : limit_bytes_(std::max(budget.limit_bytes(), kSmallestEnforcedLimit)), start_bytes_(resident_bytes()) {}

bool MemoryGrowth::keep_within_limit() const {
  // What earlier queries have freed counts too, or a run of many would creep past the limit.
  if (resident_bytes() < limit_bytes_ - (limit_bytes_ / 5)) {
    return true;
  }
  arrow::default_memory_pool()->ReleaseUnused();
  ::malloc_trim(0);
  return resident_bytes() - start_bytes_ - limit_bytes_ <= limit_bytes_ / 4;
}

}  // namespace floeline::sql
