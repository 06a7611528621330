#pragma once

#include <atomic>
#include <span>
#include <string_view>

namespace floeline::cli {

/// Replaces this process with `python -m floeline` on the same command line. The interpreter is FLOELINE_PYTHON, or
/// else a python3 on PATH that has the package, or else the one of the build folder that this program is in. If there
/// is none, throws Config, saying that `feature` needs it.
[[noreturn]] void exec_python(std::span<const char* const> words, std::string_view feature,
                              const std::atomic<bool>& stop_requested);

}  // namespace floeline::cli
