#pragma once

// For programs that are the command line, and so have the process to themselves.

#include <atomic>
#include <span>

#include "app/host.h"

namespace floeline::cli {

/// From now on SIGINT and SIGTERM set the flag that it returns, and call `also`, which must be safe in a signal
/// handler. A second signal, or a few seconds after the first, ends the process.
const std::atomic<bool>& stop_on_signals(void (*also)() = nullptr);

/// The form of the message with which a signal ends the process.
void report_stop_as_json(bool as_json);

/// The whole of a native program's main().
int run_program(std::span<const char* const> words, std::vector<app::LoadedProcessor> compiled = {});

}  // namespace floeline::cli
