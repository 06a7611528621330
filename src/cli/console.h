#pragma once

#include <thread>

#include "base/json/json.h"
#include "observability/stream.h"

namespace floeline::cli {

/// Writes logs, errors and progress to standard error. Progress is a bar on a terminal, and elsewhere a periodic line.
class Console final : public observability::Outlet {
 public:
  Console(Clock& clock, observability::Stream& stream, bool as_json);
  ~Console() override;

  void show(const Error& error, const pipeline::RunIdentity& run = {}, const std::string& traceback = "");
  /// Writes the line unchanged, whatever the log format.
  void write_line(const std::string& line);
  /// Erases the progress bar. Call it before writing to standard output.
  void clear_progress();

  void message(const Event& event, const pipeline::RunIdentity& run) override;
  void stages_changed() override;
  void work_began(const observability::WatchedRun& run) override;
  void run_ended(const observability::WatchedRun& run, const pipeline::RunResult& result) override;

 private:
  /// `fields` appear only in JSON logs, except for "hint".
  void log(std::string_view level, std::string_view text, const pipeline::RunIdentity& run, Json fields);
  void tick(const std::stop_token& stop);
  void draw_bar();
  void log_progress();

  Clock& clock_;
  observability::Stream& stream_;
  bool as_json_;
  bool is_terminal_;
  bool has_colour_;
  std::mutex mutex_;
  bool shows_bar_ = false;
  /// Redraws or logs progress. The thread starts with the first stage.
  std::jthread ticker_;
};

}  // namespace floeline::cli
