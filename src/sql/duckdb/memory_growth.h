#pragma once

#include "base/memory_budget.h"

namespace floeline::sql {

/// How far the process has grown since this was made. What it held before may belong to a program that embeds us.
class MemoryGrowth {
 public:
  explicit MemoryGrowth(const MemoryBudget& budget);

  /// Near the limit, returns free memory to the system. False if the growth still exceeds the limit by over a quarter.
  [[nodiscard]] bool keep_within_limit() const;

 private:
  std::int64_t limit_bytes_;
  std::int64_t start_bytes_;
};

}  // namespace floeline::sql
