#include "cli/dispatch.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "app/init_command.h"
#include "app/queries/export_rows.h"
#include "base/file_descriptor.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/process.h"
#include "cli/views/lifecycle_views.h"
#include "cli/views/maintenance_views.h"
#include "cli/views/status_views.h"
#include "cli/views/views.h"
#include "env/drop.h"

namespace floeline::cli {
namespace {

constexpr int kSuccess = 0;
constexpr int kCheckFailed = 3;

int exit_code_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::Internal:
      return 1;
    case ErrorKind::Usage:
    case ErrorKind::Config:
    case ErrorKind::Input:
    case ErrorKind::NotFound:
    case ErrorKind::Corrupt:
    case ErrorKind::Unsupported:
      return 2;
    case ErrorKind::Audit:
      return kCheckFailed;
    case ErrorKind::Transient:
    case ErrorKind::Interrupted:
      return 4;
  }
  std::unreachable();
}

/// What kept the line from being printed, if anything did.
std::optional<Error> try_to_print(const std::string& text) {
  if (std::fwrite((text + "\n").data(), 1, text.size() + 1, stdout) <= text.size() || std::fflush(stdout) != 0) {
    return file_error("write", "standard output");
  }
  return std::nullopt;
}

void show_error(const app::Host& host, Console& console, const Error& error, const pipeline::RunIdentity& run = {}) {
  console.show(error, run, host.take_traceback ? host.take_traceback() : "");
}

int exit_code_of(std::optional<ErrorKind> failure) { return failure ? exit_code_of(*failure) : kSuccess; }

app::RuntimeOptions runtime_options(const Arguments& arguments, Console& console) {
  app::RuntimeOptions options = arguments.runtime;
  if (arguments.logs_metrics) {
    options.metrics.write_emf = [&console](const std::string& line) { console.write_line(line); };
  }
  return options;
}

/// Runs each kind of command, shows its result, and gives its exit code.
class Dispatcher {
 public:
  Dispatcher(const Arguments& arguments, const app::Host& host, observability::Stream& stream, Console& console,
             const std::atomic<bool>& stop_requested)
      : arguments_(arguments),
        host_(host),
        stream_(stream),
        console_(console),
        workspace_(runtime_options(arguments, console), stream, stop_requested, host) {}

  /// A result that cannot be printed stops no work, and hides no other failure.
  int run() {
    const int code = std::visit(*this, arguments_.command);
    if (print_failure_) {
      console_.show(*print_failure_);
    }
    return print_failure_ && code == kSuccess ? exit_code_of(ErrorKind::Transient) : code;
  }

  int operator()(const PrintText& command) {
    print_line(std::string(trim(command.text)));
    return kSuccess;
  }

  int operator()(const InitCommand& command) {
    show(InitReport{.folder = command.folder, .files = app::init_project(command.folder)});
    return kSuccess;
  }

  int operator()(const pipeline::LoadOptions& options) {
    const pipeline::RunResult result = pipeline::load(environment(), options);
    const int code = show_run(result);
    app::keep_up_after(environment(), options.target, result, maintenance_log());
    return code;
  }

  int operator()(const app::RunCommand& command) {
    return exit_code_of(app::run(workspace_, command, run_view(), maintenance_log()));
  }

  int operator()(const app::PublishCommand& command) {
    return exit_code_of(app::publish(workspace_, command, run_view()));
  }
  int operator()(const app::ReplayCommand& command) {
    return exit_code_of(app::replay(workspace_, command, run_view()));
  }
  int operator()(const app::RollbackCommand& command) {
    return exit_code_of(app::rollback(workspace_, command, run_view()));
  }

  int operator()(const app::StatusCommand& command) {
    bool is_first = true;
    const auto failure = app::report_status(environment(), command, [&](const observability::PipelineStatus& status) {
      if (!std::exchange(is_first, false) && !arguments_.json) {
        print_line("");
      }
      show(status);
      stream_.tell([&](observability::Outlet& outlet) { outlet.measured(status); });
    });
    if (failure) {
      console_.show(*failure);
    }
    return failure ? exit_code_of(failure->kind()) : kSuccess;
  }

  int operator()(const ui::UiCommand& command) {
    ui::serve(environment(), command);
    return kSuccess;
  }

  int operator()(const app::PlanCommand& command) {
    app::plan(workspace_, command, [this](const PlanReport& report) { show(report); });
    return kSuccess;
  }

  int operator()(const app::DiffCommand& command) {
    app::diff(workspace_, command, [this](const DiffReport& report) { show(report); });
    return kSuccess;
  }

  int operator()(const app::VerifyCommand& command) {
    bool differs = false;
    bool verified_any = false;
    app::verify(workspace_, command, [&](const VerifyReport& report) {
      show(report);
      differs |= report.differs();
      verified_any |= std::ranges::any_of(report.targets, [](const auto& target) { return !target.skipped; });
    });
    return differs ? kCheckFailed : verified_any ? kSuccess : exit_code_of(ErrorKind::Unsupported);
  }

  int operator()(const app::TestCommand& command) {
    int passed = 0;
    int failed = 0;
    app::test(workspace_, command, [&](const TestReport& report) {
      show(report);
      if (const std::string traceback = host_.take_traceback ? host_.take_traceback() : ""; !traceback.empty()) {
        events_.info("{}", trim(traceback));
      }
      ++(report.failure ? failed : passed);
    });
    events_.info("{} passed, {} failed", passed, failed);
    return failed > 0 ? kCheckFailed : kSuccess;
  }

  int operator()(const app::MaintainCommand& command) {
    const auto failure = app::maintain_tables(environment(), command, [this](const auto& result) {
      show(result);
      stream_.tell([&](observability::Outlet& outlet) { outlet.maintained(result); });
      if (result.error) {
        console_.show(*result.error);
      }
    });
    return exit_code_of(failure);
  }

  int operator()(const app::DoctorCommand& command) {
    const app::DoctorReport report = app::doctor(environment(), command);
    show(report);
    stream_.tell([&](observability::Outlet& outlet) { outlet.diagnosed(report.diagnosis); });
    return kSuccess;
  }

  int operator()(const app::RelocateCommand& command) {
    show(app::relocate(environment().context, command, arguments_.runtime.config_file, arguments_.runtime.catalog));
    return kSuccess;
  }

  int operator()(const lifecycle::AlterCommand& command) {
    return show_done(lifecycle::alter(environment(), command), command.consent);
  }
  int operator()(const lifecycle::DropCommand& command) {
    return show_done(env::drop_table_or_env(environment(), command), command.consent);
  }

  int operator()(const lifecycle::EraseCommand& command) {
    return show_done(app::erase(workspace_, command), command.consent);
  }

  int operator()(const app::HistoryOptions& options) { return emit(app::history(environment(), options)); }
  int operator()(const app::ScanOptions& options) { return emit(app::scan(environment(), options)); }
  int operator()(const app::ChangesOptions& options) { return emit(app::changes(environment(), options)); }
  int operator()(const app::SqlOptions& options) { return emit(app::query(environment(), options)); }

 private:
  const pipeline::Environment& environment() { return workspace_.environment(); }

  app::RunReporter run_view() {
    return [this](const pipeline::RunResult& result) { show_run(result); };
  }

  void print_line(const std::string& text) {
    if (std::optional<Error> failure = try_to_print(text)) {
      print_failure_ = std::move(failure);
    }
  }

  template <typename Report>
  void show(const Report& report) {
    console_.clear_progress();
    print_line(arguments_.json ? as_json(report) : as_text(report));
  }

  template <typename Report>
  int show_done(const Report& report, lifecycle::Consent consent) {
    show(report);
    if (report.is_done || consent == lifecycle::Consent::DryRun) {
      return kSuccess;
    }
    show_error(
        host_, console_,
        Error(ErrorKind::Usage, "Nothing was changed, as that cannot be undone").with_hint("To go ahead, add --yes."));
    return exit_code_of(ErrorKind::Usage);
  }

  int show_run(const pipeline::RunResult& result) {
    if (arguments_.json || !result.error || !result.is_load) {
      show(result);
    }
    if (result.error) {
      show_error(host_, console_, *result.error, {.pipeline = result.pipeline, .id = result.run_id});
    }
    for (const sinks::Report& sink : result.sinks) {
      if (sink.error) {
        show_error(host_, console_, *sink.error, {.pipeline = result.pipeline, .id = result.run_id});
      }
    }
    const std::optional<Error> failure = result.failure();
    return failure ? exit_code_of(failure->kind()) : kSuccess;
  }

  app::MaintenanceReporter maintenance_log() { return std::bind_front(log_maintenance, std::ref(stream_)); }

  int emit(exec::RowStream rows) {
    const Context& context = environment().context;
    if (!arguments_.output_file) {
      app::print_rows(context, std::move(rows), arguments_.format);
      return kSuccess;
    }
    const std::int64_t count = app::save_rows(context, std::move(rows), arguments_.format, *arguments_.output_file);
    const ExportReport report{
        .file = *arguments_.output_file, .rows = count, .data_bytes_read = events_.data_bytes_read};
    arguments_.json ? show(report) : events_.info("{}", as_text(report));
    return kSuccess;
  }

  const Arguments& arguments_;
  const app::Host& host_;
  observability::Stream& stream_;
  Console& console_;
  Events& events_ = stream_.events();
  app::Workspace workspace_;
  std::optional<Error> print_failure_;
};

}  // namespace

void log_maintenance(observability::Stream& stream, const maintenance::MaintenanceResult& result) {
  stream.tell([&](observability::Outlet& outlet) { outlet.maintained(result); });
  if (result.error) {
    stream.events().warn("Maintenance failed, which does not affect the run: {}. {}", result.error->message(),
                         result.error->hint());
  } else if (result.outcome() != "up_to_date") {
    stream.events().info("{}", as_text(result));
  }
}

int run_command_line(std::span<const char* const> words, const app::Host& host,
                     const std::atomic<bool>& stop_requested) {
  SystemClock clock;
  observability::Stream stream(clock);
  std::optional<Console> console;
  try {
    const Arguments arguments = parse_arguments(words);
    report_stop_as_json(arguments.logs_as_json);
    return Dispatcher(arguments, host, stream, console.emplace(clock, stream, arguments.logs_as_json), stop_requested)
        .run();
  } catch (...) {
    const Error error = current_error();
    // The arguments may not have parsed, and whoever asked for JSON still expects it.
    if (std::ranges::contains(words, std::string_view("--json"))) {
      try_to_print(as_json(pipeline::RunResult{.error = error}));
    }
    show_error(host, console ? *console : console.emplace(clock, stream, false), error);
    return exit_code_of(error.kind());
  }
}

}  // namespace floeline::cli
