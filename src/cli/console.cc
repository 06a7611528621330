#include "cli/console.h"

#include <condition_variable>
#include <cstdio>
#include <cstdlib>

#include <nlohmann/json.hpp>
#include <unistd.h>

#include "base/json/json_optional.h"
#include "base/text.h"
#include "observability/run_record.h"
#include "observability/times.h"

namespace floeline::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";
constexpr std::chrono::milliseconds kRedrawEvery{100};
constexpr std::chrono::milliseconds kLogProgressEvery{10'000};

// A log that cannot be written must not fail the run.
void put(std::string_view text) { std::ignore = std::fwrite(text.data(), 1, text.size(), stderr); }

bool is_capable_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

/// Such as "45%, 120 MB/s, 3.0 s left", leaving out what is not known yet.
std::string pace_of(const observability::Progress& progress) {
  constexpr std::int64_t kTellingMs = 500;
  std::string text = fmt::format("{}%", 100 * progress.done / progress.total);
  if (progress.elapsed_ms < kTellingMs) {
    return text;
  }
  if (progress.bytes_read > 0) {
    text += fmt::format(", {}/s", format_bytes(progress.bytes_per_second()));
  }
  const std::optional<std::int64_t> left_ms = progress.left_ms();
  return fmt::format("{}, {} {}", text, observability::format_duration(left_ms.value_or(progress.elapsed_ms)),
                     left_ms ? "left" : "so far");
}

}  // namespace

Console::Console(Clock& clock, observability::Stream& stream, bool as_json)
    : clock_(clock),
      stream_(stream),
      as_json_(as_json),
      is_terminal_(!as_json && is_capable_terminal()),
      has_colour_(is_terminal_ && std::getenv("NO_COLOR") == nullptr) {
  stream_.add(*this);
}

Console::~Console() { stream_.remove(*this); }

void Console::message(const Event& event, const pipeline::RunIdentity& run) {
  log(event.kind == Event::Kind::Warning ? "warning" : "info", event.text, run, {});
}

void Console::show(const Error& error, const pipeline::RunIdentity& run, const std::string& traceback) {
  Json fields = {{"kind", to_string(error.kind())}};
  if (!traceback.empty() && as_json_) {
    fields["traceback"] = traceback;
  } else if (!traceback.empty()) {
    write_line(std::string(trim(traceback)));
  }
  if (!error.hint().empty()) {
    fields["hint"] = error.hint();
  }
  log("error", error.message(), run, std::move(fields));
}

void Console::work_began(const observability::WatchedRun& run) {
  if (as_json_) {
    log("info", "Run began", {.pipeline = run.pipeline->name, .id = run.id}, {{"event", "run_began"}});
  }
}

void Console::run_ended(const observability::WatchedRun& run, const pipeline::RunResult& result) {
  if (as_json_ && run.has_begun_work) {
    Json fields = observability::record_json(observability::RunRecord::of(result));
    fields["event"] = "run_ended";
    // The error is logged on a line of its own.
    fields.erase("error");
    fields.erase("targets");
    for (Json& audit : fields["audits"]) {
      audit.erase("columns");
      audit.erase("sample");
    }
    log("info", "Run ended", {.pipeline = run.pipeline->name, .id = run.id}, std::move(fields));
  }
}

void Console::clear_progress() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(shows_bar_, false)) {
    put(kEraseLine);
  }
}

void Console::write_line(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  put(fmt::format("{}{}\n", std::exchange(shows_bar_, false) ? kEraseLine : "", line));
}

void Console::log(std::string_view level, std::string_view text, const pipeline::RunIdentity& run, Json fields) {
  if (as_json_) {
    const std::int64_t now_ms = clock_.now_ms();
    fields.update(
        {{"time", observability::iso_time(now_ms)}, {"time_ms", now_ms}, {"level", level}, {"message", text}});
    if (!run.pipeline.empty()) {
      fields.update({{"pipeline", run.pipeline}, {"run_id", run.id}});
    }
    write_line(dump_json(fields));
    return;
  }
  const auto label = [&](std::string_view word, int colour) {
    return has_colour_ ? fmt::format("\033[1;{}m{}:\033[0m ", colour, word) : fmt::format("{}: ", word);
  };
  // On a terminal, the tables that the lines name are enough to tell the runs apart.
  const std::string origin = is_terminal_ || run.id.empty() ? "" : fmt::format("[{} {}] ", run.pipeline, run.id);
  std::string line =
      fmt::format("{}{}{}", origin, level == "info" ? "" : label(level, level == "error" ? 31 : 33), text);
  if (fields.contains("hint")) {
    line += fmt::format("\n{}{}", label("hint", 36), fields["hint"].get<std::string>());
  }
  write_line(line);
}

void Console::stages_changed() {
  if (!ticker_.joinable()) {
    ticker_ = std::jthread([this](const std::stop_token& stop) { tick(stop); });
  }
  if (is_terminal_) {
    draw_bar();
  }
}

void Console::tick(const std::stop_token& stop) {
  std::mutex unshared;
  std::unique_lock lock(unshared);
  std::condition_variable_any stopped;
  while (!stopped.wait_for(lock, stop, is_terminal_ ? kRedrawEvery : kLogProgressEvery,
                           [&] { return stop.stop_requested(); })) {
    is_terminal_ ? draw_bar() : log_progress();
  }
}

void Console::draw_bar() {
  constexpr std::int64_t kWidth = 20;
  const std::scoped_lock lock(mutex_);
  const std::optional<observability::Progress> progress = stream_.progress();
  if (progress) {
    const std::int64_t filled = kWidth * progress->done / progress->total;
    put(fmt::format("{}{:<25} {:█<{}}{:░<{}} {}", kEraseLine, progress->stage, "", filled, "", kWidth - filled,
                    pace_of(*progress)));
  } else if (shows_bar_) {
    put(kEraseLine);
  }
  shows_bar_ = progress.has_value();
}

void Console::log_progress() {
  const std::optional<observability::Progress> progress = stream_.progress();
  // Short runs, as under --follow, log no progress: their result says enough.
  if (!progress || clock_.now_ms() - progress->run.time_ms < kLogProgressEvery.count() / 2) {
    return;
  }
  log("info", fmt::format("{}: {}", progress->stage, pace_of(*progress)), progress->run,
      {{"event", "progress"},
       {"stage", progress->stage},
       {"done", progress->done},
       {"total", progress->total},
       {"bytes_per_second", progress->bytes_per_second()},
       {"left_ms", json_or_null(progress->left_ms())}});
}

}  // namespace floeline::cli
