#include "cli/process.h"

#include <csignal>
#include <cstdlib>

#include <unistd.h>

#include "cli/dispatch.h"
#include "cli/exec_python.h"
#include "cluster/scheduler.h"

namespace floeline::cli {
namespace {

std::atomic<bool> was_signalled = false;
std::atomic<void (*)()> on_first_signal = nullptr;
std::atomic<bool> stops_in_json = false;

void say_stopped() {
  constexpr std::string_view kText =
      "error: Stopped by a signal, without waiting for the work in hand\nhint: Run it again to finish the work.\n";
  constexpr std::string_view kJson =
      R"({"level":"error","kind":"interrupted","message":"Stopped by a signal, without waiting for the work in hand",)"
      R"("hint":"Run it again to finish the work."})"
      "\n";
  const std::string_view text = stops_in_json ? kJson : kText;
  std::ignore = ::write(STDERR_FILENO, text.data(), text.size());
}

// Exiting at any moment is safe, so a second signal or the alarm exits without waiting for the work to stop.
void request_stop(int /*signal*/) {
  constexpr unsigned kGraceSeconds = 7;
  if (was_signalled.exchange(true)) {
    say_stopped();
    std::_Exit(4);
  }
  ::alarm(kGraceSeconds);
  if (const auto also = on_first_signal.load()) {
    also();
  }
}

}  // namespace

const std::atomic<bool>& stop_on_signals(void (*also)()) {
  on_first_signal = also;
  struct sigaction action{};
  action.sa_handler = request_stop;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGALRM}) {
    ::sigaction(signal, &action, nullptr);
  }
  // A limit on file size then shows as a failed write, like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  return was_signalled;
}

void report_stop_as_json(bool as_json) { stops_in_json = as_json; }

int run_program(std::span<const char* const> words, std::vector<app::LoadedProcessor> compiled) {
  const app::Host host{.compiled = std::move(compiled),
                       .load_python = [&](const std::string&, const std::string&, bool) -> app::LoadedProcessor {
                         exec_python(words, "A Python processor", was_signalled);
                       },
                       .open_scheduler = [&]() -> std::unique_ptr<cluster::Scheduler> {
                         exec_python(words, "--engine spark", was_signalled);
                       }};
  return run_command_line(words, host, stop_on_signals());
}

}  // namespace floeline::cli
