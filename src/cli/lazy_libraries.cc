#include "cli/lazy_libraries.h"

#include <cstdio>
#include <cstdlib>

#include <dlfcn.h>
#include <fmt/format.h>

namespace floeline::cli {

void* floeline_bind(LazyFunction* function) noexcept {
  void* library = ::dlopen(function->library, RTLD_LAZY | RTLD_LOCAL);
  void* address = library == nullptr ? nullptr : ::dlsym(library, function->name);
  if (address == nullptr) {
    // The caller takes it for a C function, and may be in no state to unwind.
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
    std::fputs(fmt::format("error: Cannot load {}: {}\nhint: Install Floeline again.\n", function->library, ::dlerror())
                   .c_str(),
               stderr);
    std::_Exit(1);
  }
  function->address = address;
  return address;
}

}  // namespace floeline::cli
