#pragma once

// Signal handling and main() for programs that are the command line, and so own the whole process.

#include <atomic>
#include <span>

#include "app/host.h"

namespace floeline::cli {

/// Installs handlers so that SIGINT and SIGTERM set the returned flag and call `also`, which must be async-signal-safe.
/// The process exits at a second signal, or a few seconds after the first.
const std::atomic<bool>& stop_on_signals(void (*also)() = nullptr);

/// Chooses whether the message printed when a signal ends the process is JSON or text.
void report_stop_as_json(bool as_json);

/// The whole of a native program's main().
int run_program(std::span<const char* const> words, std::vector<app::LoadedProcessor> compiled = {});

}  // namespace floeline::cli
