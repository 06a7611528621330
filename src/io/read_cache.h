#pragma once

#include <cstdint>
#include <memory>

#include "io/storage.h"

namespace floeline::io {

/// What has been read of files that never change, for others who want the same. When it is full, the oldest goes.
/// Thread-safe.
class ReadCache {
 public:
  explicit ReadCache(std::int64_t capacity_bytes);

  /// The same storage, whose reads look here first.
  [[nodiscard]] std::shared_ptr<Storage> over(std::shared_ptr<Storage> storage) const;

  struct Contents;

 private:
  std::shared_ptr<Contents> contents_;
};

}  // namespace floeline::io
