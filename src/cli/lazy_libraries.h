#pragma once

#include <atomic>

namespace floeline::cli {

/// A function of a library that the program loads only when it is first called. scripts/startup.py writes these.
struct LazyFunction {
  /// Where calls go.
  std::atomic<void*> address;
  const char* library;
  const char* name;
};

/// Sets the function's address, and returns it. If the installation lacks the library, it ends the process.
extern "C" void* floeline_bind(LazyFunction* function) noexcept;

}  // namespace floeline::cli
