#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "base/context.h"
#include "base/file_descriptor.h"

namespace floeline::exec {

/// Scratch space on disk, created on first use. It is unlinked at once, so a kill leaves nothing behind. Thread-safe.
class SpillFile {
 public:
  struct Extent {
    std::int64_t offset = 0;
    std::int64_t length = 0;
  };

  explicit SpillFile(const Context& context) : context_(context) {}

  Extent append(std::string_view bytes);
  /// Copies the extent into `out`, which must have room for it.
  void read(Extent extent, char* out) const;

 private:
  const Context& context_;
  std::once_flag created_;
  std::optional<FileDescriptor> file_;
  std::atomic<std::int64_t> size_ = 0;
};

}  // namespace floeline::exec
