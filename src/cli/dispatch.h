#pragma once

#include <atomic>
#include <span>

#include "app/host.h"
#include "base/error.h"
#include "maintenance/maintain.h"
#include "observability/stream.h"

namespace floeline::cli {

/// Runs a command line, and returns the exit code.
int run_command_line(std::span<const char* const> words, const app::Host& host,
                     const std::atomic<bool>& stop_requested);

/// For the maintenance that follows a run, whose result alone is printed.
void log_maintenance(observability::Stream& stream, const maintenance::MaintenanceResult& result);

}  // namespace floeline::cli
