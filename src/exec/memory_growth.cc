#include "exec/memory_growth.h"

#include <algorithm>
#include <condition_variable>
#include <fstream>

#include <arrow/memory_pool.h>
#include <malloc.h>
#include <unistd.h>

namespace floeline::exec {
namespace {

/// Without mapped files, which the system can drop.
std::int64_t resident_bytes() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::int64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

}  // namespace

void return_free_memory() {
  arrow::default_memory_pool()->ReleaseUnused();
  ::malloc_trim(0);
}

MemoryGrowth::MemoryGrowth(std::int64_t limit_bytes)
    : limit_bytes_(std::max(limit_bytes, MemoryBudget::kSmallestEnforcedLimit)), start_bytes_(resident_bytes()) {}

std::int64_t MemoryGrowth::bytes() const { return resident_bytes() - start_bytes_; }

bool MemoryGrowth::keep_within_limit() const {
  // What earlier queries have freed counts too, or a run of many would creep past the limit.
  if (resident_bytes() < limit_bytes_ - (limit_bytes_ / 5)) {
    return true;
  }
  return_free_memory();
  return bytes() - limit_bytes_ <= limit_bytes_ / 4;
}

std::jthread watch_memory(MemoryBudget& budget, std::int64_t most_bytes) {
  return std::jthread([&budget, most_bytes, growth = MemoryGrowth(most_bytes)](const std::stop_token& done) {
    constexpr auto kInterval = std::chrono::milliseconds(20);
    std::mutex mutex;
    std::condition_variable_any never_notified;
    std::unique_lock lock(mutex);
    while (!never_notified.wait_for(lock, done, kInterval, [&] { return done.stop_requested(); })) {
      if (growth.bytes() > most_bytes - (most_bytes / 4)) {
        return_free_memory();
      }
      budget.set_exceeded(growth.bytes() > most_bytes);
    }
  });
}

}  // namespace floeline::exec
