#pragma once

#include <functional>

#include "io/storage.h"

namespace floeline::io {

/// Remote storage, which can hide its latency if it is told which files will be opened.
class DistantStorage : public Storage {
 public:
  /// Starts to open a file that never changes, and returns at once.
  virtual void open_soon(const std::string& location) = 0;
};

/// Keeps a distant store ahead of a loop whose `count` tasks start in order on `threads` threads, and each open a file.
/// Every task calls it first. `location_of` gives a task's file, or null if it opens none.
void look_ahead(Storage& storage, std::size_t threads, std::size_t task, std::size_t count,
                const std::function<const std::string*(std::size_t task)>& location_of);

}  // namespace floeline::io
