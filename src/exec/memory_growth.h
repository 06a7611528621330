#pragma once

#include <thread>

#include "base/memory_budget.h"

namespace floeline::exec {

/// Gives the system what the allocators hold and nothing uses.
void return_free_memory();

/// How far the process has grown since this was made. What it held before may belong to a program that embeds us.
class MemoryGrowth {
 public:
  explicit MemoryGrowth(std::int64_t limit_bytes);

  /// Near the limit, returns free memory to the system. False if the growth still exceeds the limit by over a quarter.
  [[nodiscard]] bool keep_within_limit() const;
  [[nodiscard]] std::int64_t bytes() const;

 private:
  std::int64_t limit_bytes_;
  std::int64_t start_bytes_;
};

/// A thread that marks the budget as exceeded while the process has grown by more than `most_bytes`, which stops the
/// work. It is for what no stage can count or spill, such as a processor's own memory.
std::jthread watch_memory(MemoryBudget& budget, std::int64_t most_bytes);

}  // namespace floeline::exec
