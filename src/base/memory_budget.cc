#include "base/memory_budget.h"

#include <algorithm>

#include <unistd.h>

#include "base/control_group.h"

namespace floeline {

std::int64_t MemoryBudget::default_limit_bytes() {
  const std::int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  return std::min(physical, read_control_group_limits().memory_bytes) / 2;
}

int MemoryBudget::affordable_threads(int cores) const {
  constexpr std::int64_t kBytesPerThread = 250'000'000;
  const std::int64_t affordable = std::max<std::int64_t>(limit_bytes_ / kBytesPerThread, 2);
  return static_cast<int>(std::min<std::int64_t>(cores, affordable));
}

int MemoryBudget::affordable_runs(int wanted) const {
  constexpr std::int64_t kBytesPerRun = 1'000'000'000;
  return static_cast<int>(std::clamp<std::int64_t>(limit_bytes_ / parts_ / kBytesPerRun, 1, std::max(wanted, 1)));
}

bool Reservation::try_grow(std::int64_t bytes) {
  // The allocators and libraries hold about this much that no share counts. Rows that wait make room most cheaply.
  constexpr std::int64_t kUncountedBytes = 100'000'000;
  const bool is_enforced = budget_.limit_bytes() >= MemoryBudget::kSmallestEnforcedLimit;
  if (budget_.buffered_bytes_.fetch_add(bytes) + bytes > budget_.buffer_bytes() - (is_enforced ? kUncountedBytes : 0)) {
    budget_.buffered_bytes_ -= bytes;
    return false;
  }
  bytes_ += bytes;
  return true;
}

}  // namespace floeline
