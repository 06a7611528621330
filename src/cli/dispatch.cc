#include "cli/dispatch.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "app/export_rows.h"
#include "app/init_command.h"
#include "app/processors.h"
#include "base/file_descriptor.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/process.h"
#include "cli/views/lifecycle_views.h"
#include "cli/views/maintenance_views.h"
#include "cli/views/status_views.h"
#include "cli/views/views.h"
#include "config/spark_settings.h"
#include "pipeline/checks/fixtures.h"
#include "pipeline/definition/dependencies.h"
#include "pipeline/definition/pipeline_file.h"
#include "pipeline/publish/delivery.h"
#include "pipeline/publish/publish_staged.h"
#include "pipeline/publish/rollback.h"
#include "pipeline/replay/replay.h"
#include "pipeline/upkeep.h"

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
std::optional<Error> try_to_print(const app::Host& host, const std::string& text) {
  if (host.take_result) {
    host.take_result(text);
  } else if (std::fwrite((text + "\n").data(), 1, text.size() + 1, stdout) <= text.size() || std::fflush(stdout) != 0) {
    return file_error("write", "standard output");
  }
  return std::nullopt;
}

void show_error(const app::Host& host, Console& console, const Error& error, const pipeline::RunIdentity& run = {}) {
  if (!host.take_result) {
    console.show(error, run, host.take_traceback ? host.take_traceback() : "");
  }
}

/// Runs each kind of command, shows its result, and gives its exit code.
class Dispatcher {
 public:
  Dispatcher(const Arguments& arguments, const app::Host& host, observability::Stream& stream, Console& console,
             const std::atomic<bool>& stop_requested)
      : arguments_(arguments), host_(host), stream_(stream), console_(console), stop_requested_(stop_requested) {}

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
    if (const iceberg::Table* table = pipeline::settled_table(options.target, result)) {
      for (const maintenance::MaintenanceResult& done : pipeline::keep_up(environment(), options.target, *table)) {
        log_maintenance(done);
      }
    }
    return code;
  }

  int operator()(const PublishCommand& command) { return for_each_pipeline(command.path, pipeline::publish_staged); }

  int operator()(const ReplayCommand& command) {
    return for_each_pipeline(command.path, std::bind_back(pipeline::replay, command.where));
  }

  int operator()(const RollbackCommand& command) {
    const std::vector<config::Pipeline> pipelines = loaded_pipelines(command.path);
    if (pipelines.size() != 1) {
      throw Error(ErrorKind::Usage, "{} holds {}, and rollback takes one", command.path,
                  format_count(std::ssize(pipelines), "pipeline"))
          .with_hint("Name its file. Pipelines that read its targets follow at their next run.");
    }
    return show_run(deliver_after(
        pipelines.front(), [&] { return pipeline::rollback(environment(), pipelines.front(), command.run_id); }));
  }

  int operator()(const app::RunCommand& command) {
    const std::vector<config::Pipeline> pipelines = ordered_pipelines(command.path);
    const auto failure = app::run_pipelines(
        environment(), command, pipelines, [this](const pipeline::RunResult& result) { show_run(result); },
        [this](const maintenance::MaintenanceResult& result) { log_maintenance(result); });
    return failure ? exit_code_of(*failure) : kSuccess;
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

  int operator()(const PlanCommand& command) {
    const std::vector<config::Pipeline> pipelines = ordered_pipelines(command.path);
    pipeline::PlannedTables planned;
    for (const config::Pipeline& pipeline : pipelines) {
      show(PlanReport{.pipeline = pipeline.name,
                      .targets = pipeline::explain(environment(), pipeline, command.options, pipelines, planned)});
    }
    return kSuccess;
  }

  int operator()(const VerifyCommand& command) {
    bool differs = false;
    bool verified_any = false;
    for (const config::Pipeline& pipeline : ordered_pipelines(command.path)) {
      const VerifyReport report{.pipeline = pipeline.name, .targets = pipeline::verify(environment(), pipeline)};
      show(report);
      differs |= report.differs();
      verified_any |= std::ranges::any_of(report.targets, [](const auto& target) { return !target.skipped; });
    }
    return differs ? kCheckFailed : verified_any ? kSuccess : exit_code_of(ErrorKind::Unsupported);
  }

  int operator()(const TestCommand& command) {
    int passed = 0;
    int failed = 0;
    for (const config::Pipeline& pipeline : loaded_pipelines(command.path)) {
      for (const config::Fixture& fixture : pipeline.tests) {
        const TestReport report{.pipeline = pipeline.name,
                                .name = fixture.name,
                                .failure = pipeline::run_fixture(environment().context, pipeline, fixture)};
        show(report);
        if (const std::string traceback = host_.take_traceback ? host_.take_traceback() : ""; !traceback.empty()) {
          events_.info("{}", trim(traceback));
        }
        ++(report.failure ? failed : passed);
      }
    }
    if (passed + failed == 0) {
      throw Error(ErrorKind::Usage, "{} has no tests", command.path)
          .with_hint("Add a list of given and expect under tests: in a pipeline file.");
    }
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
    return failure ? exit_code_of(*failure) : kSuccess;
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
    return show_done(lifecycle::drop(environment(), command), command.consent);
  }

  int operator()(const lifecycle::EraseCommand& command) {
    std::vector<config::Pipeline> pipelines;
    for (const std::string& path : command.downstream) {
      pipelines.append_range(loaded_pipelines(path));
    }
    pipelines = pipeline::in_dependency_order(environment().catalogs, std::move(pipelines));
    return show_done(lifecycle::erase(environment(), command, pipelines), command.consent);
  }

  int operator()(const app::HistoryOptions& options) { return emit(app::history(environment(), options)); }
  int operator()(const app::ScanOptions& options) { return emit(app::scan(environment(), options)); }
  int operator()(const app::ChangesOptions& options) { return emit(app::changes(environment(), options)); }
  int operator()(const app::SqlOptions& options) { return emit(app::query(environment(), options)); }

 private:
  const pipeline::Environment& environment() {
    if (!runtime_) {
      app::RuntimeOptions options = arguments_.runtime;
      if (arguments_.logs_metrics) {
        options.metrics.write_emf = [this](const std::string& line) { console_.write_line(line); };
      }
      runtime_.emplace(options, stream_, stop_requested_, options.runs_on_spark ? host_.open_scheduler() : nullptr);
    }
    return runtime_->environment();
  }

  /// Ready to be planned.
  std::vector<config::Pipeline> loaded_pipelines(const std::string& path) {
    std::vector<config::Pipeline> pipelines = pipeline::load_pipelines(path);
    app::load_processors(host_, pipelines, arguments_.runtime.runs_on_spark);
    if (arguments_.runtime.runs_on_spark) {
      for (config::Pipeline& pipeline : pipelines) {
        pipeline.spark = config::spark_of(pipeline, environment().spark);
      }
    }
    return pipelines;
  }

  std::vector<config::Pipeline> ordered_pipelines(const std::string& path) {
    std::vector<config::Pipeline> pipelines = loaded_pipelines(path);
    return pipeline::in_dependency_order(environment().catalogs, std::move(pipelines));
  }

  void print_line(const std::string& text) {
    if (std::optional<Error> failure = try_to_print(host_, text)) {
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

  /// It stops at the first that fails, but not for a sink.
  int for_each_pipeline(
      const std::string& path,
      const std::function<pipeline::RunResult(const pipeline::Environment&, const config::Pipeline&)>& run) {
    int code_of_sinks = kSuccess;
    for (const config::Pipeline& pipeline : ordered_pipelines(path)) {
      const pipeline::RunResult result = deliver_after(pipeline, [&] { return run(environment(), pipeline); });
      const int code = show_run(result);
      if (result.error) {
        return code;
      }
      code_of_sinks = code_of_sinks == kSuccess ? code : code_of_sinks;
    }
    return code_of_sinks;
  }

  pipeline::RunResult deliver_after(const config::Pipeline& pipeline, const std::function<pipeline::RunResult()>& run) {
    return pipeline::watched(environment(), pipeline,
                             [&] { return pipeline::Delivery(environment(), pipeline).around(run); });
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

  /// Standard output has one result for each pipeline, so this goes to the log.
  void log_maintenance(const maintenance::MaintenanceResult& result) {
    stream_.tell([&](observability::Outlet& outlet) { outlet.maintained(result); });
    if (result.error) {
      events_.warn("Maintenance failed, which does not affect the run: {}. {}", result.error->message(),
                   result.error->hint());
    } else if (result.outcome() != "up_to_date") {
      events_.info("{}", as_text(result));
    }
  }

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
  const std::atomic<bool>& stop_requested_;
  Events& events_ = stream_.events();
  std::optional<app::Runtime> runtime_;
  std::optional<Error> print_failure_;
};

/// What a command's rows are read in.
struct RowsWorld {
  RowsWorld(const Arguments& arguments, const std::atomic<bool>& stop_requested)
      : console(clock, stream, arguments.logs_as_json), runtime(arguments.runtime, stream, stop_requested) {}

  SystemClock clock;
  observability::Stream stream{clock};
  Console console;
  app::Runtime runtime;
  exec::RowStream rows;
};

}  // namespace

exec::RowStream open_rows(std::span<const char* const> words, const std::atomic<bool>& stop_requested) {
  const Arguments arguments = parse_arguments(words);
  auto world = std::make_unique<RowsWorld>(arguments, stop_requested);
  const pipeline::Environment& environment = world->runtime.environment();
  if (const auto* scan = std::get_if<app::ScanOptions>(&arguments.command)) {
    world->rows = app::scan(environment, *scan);
  } else if (const auto* changes = std::get_if<app::ChangesOptions>(&arguments.command)) {
    world->rows = app::changes(environment, *changes);
  } else {
    world->rows = app::query(environment, std::get<app::SqlOptions>(arguments.command));
  }
  exec::SchemaPtr schema = world->rows.schema;
  return {.schema = std::move(schema), .batches = [world = std::move(world)] { return world->rows.batches(); }};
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
      try_to_print(host, as_json(pipeline::RunResult{.error = error}));
    }
    show_error(host, console ? *console : console.emplace(clock, stream, false), error);
    return exit_code_of(error.kind());
  }
}

}  // namespace floeline::cli
